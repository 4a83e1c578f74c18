//! The functions that only say that they are not supported.

pub(crate) use crate::table::refusals::{
    cudaDevSmResourceSplit, cudaDeviceGetNvSciSyncAttributes, cudaEGLStreamConsumerAcquireFrame,
    cudaEGLStreamConsumerConnect, cudaEGLStreamConsumerConnectWithFlags, cudaEGLStreamConsumerDisconnect,
    cudaEGLStreamConsumerReleaseFrame, cudaEGLStreamProducerConnect, cudaEGLStreamProducerDisconnect,
    cudaEGLStreamProducerPresentFrame, cudaEGLStreamProducerReturnFrame, cudaEventCreateFromEGLSync,
    cudaGetExportTable, cudaGraphicsEGLRegisterImage, cudaGraphicsResourceGetMappedEglFrame,
    cudaGraphicsVDPAURegisterOutputSurface, cudaGraphicsVDPAURegisterVideoSurface, cudaMemGetLocationInfo,
    cudaProfilerInitialize, cudaStreamBeginRecaptureToGraph, cudaSubgridCreate, cudaSubgridWorkerGridCreate,
    cudaSubgridWorksetCreate, cudaVDPAUGetDevice, cudaVDPAUSetVDPAUDevice,
};
