/* The `nvidia-smi` that `cardless run` puts on PATH. Its work is done in nvml/src/smi.rs. */

#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **words) {
    void *libraries = dlopen("libcardless_libraries.so", RTLD_NOW);
    int (*run)(int, char **) = libraries ? dlsym(libraries, "cardless_nvidia_smi") : NULL;
    if (run) return run(count, words);
    fprintf(stderr, "cardless: nvidia-smi: %s\n", dlerror());
    return 12; /* "NVML could not be loaded" */
}
