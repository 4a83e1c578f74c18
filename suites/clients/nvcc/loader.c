/* Runs the `main` of a shared library, after loading it, closing it and loading it again. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments) {
    (void)count;
    void *library = dlopen(arguments[1], RTLD_NOW);
    if (library) {
        dlclose(library);
        library = dlopen(arguments[1], RTLD_NOW);
    }
    if (!library) {
        puts(dlerror());
        return 1;
    }
    return ((int (*)(void))dlsym(library, "main"))();
}
