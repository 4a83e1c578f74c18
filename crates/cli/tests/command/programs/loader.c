/* Opens each library in turn, runs its `main`, and closes it. */
#include <dlfcn.h>

int main(int count, char **paths) {
    for (int i = 1; i < count; i++) {
        void *library = dlopen(paths[i], RTLD_NOW);
        if (!library || ((int (*)(void))dlsym(library, "main"))() || dlclose(library)) return 1;
    }
    return 0;
}
