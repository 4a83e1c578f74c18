/* Stands for NVRTC. Its `main` prints what a program gets that asks for a cubin. */
#include <stdio.h>
#include <string.h>

int nvrtcGetPTX(void *program, char *text) { return !strcpy(text, program ? "PTX" : ""); }
int nvrtcGetPTXSize(void *program, size_t *size) { return !(*size = program ? 4 : 0); }
int nvrtcGetCUBIN(void *program, char *code) { return !strcpy(code, program ? "cubin" : ""); }
int nvrtcGetCUBINSize(void *program, size_t *size) { return !(*size = program ? 6 : 0); }

int main(void) {
    char image[8];
    size_t size;
    if (nvrtcGetCUBINSize(image, &size) || nvrtcGetCUBIN(image, image)) return 1;
    printf("%zu bytes of %s\n", size, image);
    return 0;
}
