# `make` builds the program, with nvcc and the headers of EGL and OpenGL. `make check` runs it on cardless and compares
# the picture's hash with hash.txt, which was made on Mesa. On a GPU, `make check RUN=` does the same.

CARDLESS ?= cardless
RUN ?= $(CARDLESS) run --
NVCC ?= nvcc

build/mosaic: mosaic.cu
	mkdir -p build
	$(NVCC) $(NVCCFLAGS) $< -lEGL -lOpenGL -o $@

check: build/mosaic
	$(RUN) build/mosaic build/mosaic.ppm | diff hash.txt -

clean:
	rm -rf build

.PHONY: check clean
