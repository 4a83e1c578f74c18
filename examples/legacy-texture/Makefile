# `make` builds the program. NVCC must be of CUDA 11 or before, such as Debian 12's nvidia-cuda-toolkit.
# `make check` runs it on cardless and compares the result with an H100's. On a GPU, `make check RUN=` does the same.

CARDLESS ?= cardless
RUN ?= $(CARDLESS) run --
NVCC ?= nvcc
NVCCFLAGS ?= -Wno-deprecated-declarations

build/rotate: rotate.cu
	mkdir -p build
	$(NVCC) $(NVCCFLAGS) $< -o $@

check: build/rotate
	$(RUN) build/rotate build/rotated.pgm | diff h100.txt -

clean:
	rm -rf build

.PHONY: check clean
