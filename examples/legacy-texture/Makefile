# `make` builds the program, with CUDA 11's header and NVRTC from PyPI. `make check` runs it on cardless and compares
# the result with an H100's. On a GPU, `make check RUN= LIBCUDA=/usr/lib/x86_64-linux-gnu` does the same.

CARDLESS ?= cardless
RUN ?= $(CARDLESS) run --
LIBCUDA ?= $(shell $(CARDLESS) path)
PYTHON ?= python3
CFLAGS ?= -O2 -Wall -Wextra

NVRTC := build/nvidia/cuda_nvrtc

build/rotate: main.c | $(NVRTC)
	$(CC) $(CFLAGS) -Ibuild/nvidia/cuda_runtime/include -I$(NVRTC)/include $< -o $@ \
	    -L$(LIBCUDA) -lcuda -L$(NVRTC)/lib -l:libnvrtc.so.11.2 -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/nvidia/cuda_nvrtc/lib'

$(NVRTC):
	$(PYTHON) -m pip install --quiet --target build nvidia-cuda-nvrtc-cu11==11.8.89 nvidia-cuda-runtime-cu11==11.8.89

check: build/rotate
	$(RUN) build/rotate rotate.cu build/rotated.pgm | diff h100.txt -

clean:
	rm -rf build

.PHONY: check clean
