// cuBLAS's matrix product and cuDNN's convolution as their manuals define them, against their own headers.
#include <cublas_v2.h>
#include <cudnn.h>

#include <array>

#include "simulator/machine.hpp"

using namespace simulator;

// NOLINTBEGIN(readability-identifier-naming): the headers have declared these.
struct cublasContext {
  void* stream = nullptr;
  bool has_workspace = false;
};
struct cudnnContext {
  void* stream = nullptr;
};
struct cudnnTensorStruct {
  bool is_half = false;
  std::array<long, 4> sizes{};
  std::array<long, 4> strides{};

  long at(long n, long c, long y, long x) const {
    return n * strides[0] + c * strides[1] + y * strides[2] + x * strides[3];
  }
};
struct cudnnFilterStruct : cudnnTensorStruct {};
struct cudnnConvolutionStruct {
  std::array<long, 2> pad{};
  std::array<long, 2> stride{};
  std::array<long, 2> dilation{};
  long groups = 1;
  bool allows_tf32 = true;
};
// NOLINTEND(readability-identifier-naming)

namespace {

float element(const void* data, bool is_half, long place) {
  return is_half ? static_cast<float>(static_cast<const _Float16*>(data)[place])
                 : static_cast<const float*>(data)[place];
}

void insist_on_assignment(const void* alpha, const void* beta) {
  insist(*static_cast<const float*>(alpha) == 1 && *static_cast<const float*>(beta) == 0,
         "only C = A * B is simulated");
}

struct convolution {
  cudnnTensorStruct input;
  const void* input_data;
  cudnnFilterStruct filter;
  const void* filter_data;
  cudnnConvolutionStruct window;
  cudnnTensorStruct result;
  void* result_data;

  float sum_at(long image, long output, long y, long x) const {
    const auto [outputs, features, height, width] = filter.sizes;
    const long first_feature = output / (outputs / window.groups) * features;
    float sum = 0;
    for (long tap = 0; tap < height * width; ++tap) {
      const long from_y = y * window.stride[0] - window.pad[0] + tap / width * window.dilation[0];
      const long from_x = x * window.stride[1] - window.pad[1] + tap % width * window.dilation[1];
      if (from_y < 0 || from_y >= input.sizes[2] || from_x < 0 || from_x >= input.sizes[3]) continue;
      for (long feature = 0; feature < features; ++feature) {
        sum += element(input_data, input.is_half, input.at(image, first_feature + feature, from_y, from_x)) *
               element(filter_data, filter.is_half, filter.at(output, feature, tap / width, tap % width));
      }
    }
    return sum;
  }

  void operator()() const {
    const auto [images, outputs, height, width] = result.sizes;
    for (long index = 0; index < images * outputs * height * width; ++index) {
      const std::array point{index / width / height / outputs, index / width / height % outputs,
                             index / width % height, index % width};
      const long place = result.at(point[0], point[1], point[2], point[3]);
      const float sum = sum_at(point[0], point[1], point[2], point[3]);
      if (result.is_half) {
        static_cast<_Float16*>(result_data)[place] = static_cast<_Float16>(sum);
      } else {
        static_cast<float*>(result_data)[place] = sum;
      }
    }
  }
};

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the vendor's names are abbreviations.
extern "C" {

const char* cublasGetStatusName(cublasStatus_t /*result*/) {
  return "CUBLAS_STATUS_NOT_SUPPORTED";
}
cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  *handle = {stream, false};
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* /*workspace*/, size_t /*bytes*/) {
  handle->has_workspace = true;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t a_order,
                                          cublasOperation_t b_order, int m, int n, int k, const void* alpha,
                                          const void* a, cudaDataType a_type, int a_pitch, long long a_stride,
                                          const void* b, cudaDataType b_type, int b_pitch, long long b_stride,
                                          const void* beta, void* c, cudaDataType c_type, int c_pitch,
                                          long long c_stride, int batches, cublasComputeType_t compute_type,
                                          cublasGemmAlgo_t algorithm) {
  insist_on_assignment(alpha, beta);
  const bool has_room = a_pitch >= (a_order == CUBLAS_OP_N ? m : k) &&
                        b_pitch >= (b_order == CUBLAS_OP_N ? k : n) && c_pitch >= m;
  if (!has_room || !handle->has_workspace || a_type != b_type || c_type != CUDA_R_32F ||
      compute_type != CUBLAS_COMPUTE_32F || algorithm != CUBLAS_GEMM_DEFAULT) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  enqueue(handle->stream, [=] {
    const auto at = [](cublasOperation_t order, long pitch, long row, long column) {
      return order == CUBLAS_OP_T ? column + row * pitch : row + column * pitch;
    };
    for (long index = 0; index < long{batches} * m * n; ++index) {
      const long batch = index / m / n;
      const long row = index % m;
      const long column = index / m % n;
      float sum = 0;
      for (long depth = 0; depth < k; ++depth) {
        sum += element(a, a_type == CUDA_R_16F, batch * a_stride + at(a_order, a_pitch, row, depth)) *
               element(b, b_type == CUDA_R_16F, batch * b_stride + at(b_order, b_pitch, depth, column));
      }
      static_cast<float*>(c)[batch * c_stride + row + column * c_pitch] = sum;
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

const char* cudnnGetErrorString(cudnnStatus_t /*result*/) {
  return "CUDNN_STATUS_BAD_PARAM";
}
cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = new cudnnContext;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* made) {
  *made = new cudnnTensorStruct;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t unused) {
  delete unused;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t* made) {
  *made = new cudnnFilterStruct;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t unused) {
  delete unused;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t* made) {
  *made = new cudnnConvolutionStruct;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t unused) {
  delete unused;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnSetTensor4dDescriptorEx(cudnnTensorDescriptor_t tensor, cudnnDataType_t type, int n, int c,
                                           int h, int w, int n_stride, int c_stride, int h_stride,
                                           int w_stride) {
  *tensor = {type == CUDNN_DATA_HALF, {n, c, h, w}, {n_stride, c_stride, h_stride, w_stride}};
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w) {
  *filter = {{type == CUDNN_DATA_HALF, {k, c, h, w}, {long{h} * w * c, 1, long{w} * c, c}}};
  return format == CUDNN_TENSOR_NHWC ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}
cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t window, int pad_y, int pad_x,
                                              int stride_y, int stride_x, int dilation_y, int dilation_x,
                                              cudnnConvolutionMode_t mode, cudnnDataType_t type) {
  *window = {{pad_y, pad_x}, {stride_y, stride_x}, {dilation_y, dilation_x}};
  return mode == CUDNN_CROSS_CORRELATION && type == CUDNN_DATA_FLOAT ? CUDNN_STATUS_SUCCESS
                                                                     : CUDNN_STATUS_BAD_PARAM;
}
cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t window, int groups) {
  window->groups = groups;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t window, cudnnMathType_t math) {
  window->allows_tf32 = math != CUDNN_FMA_MATH;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t input,
                                                      cudnnFilterDescriptor_t filter,
                                                      cudnnConvolutionDescriptor_t window,
                                                      cudnnTensorDescriptor_t result,
                                                      cudnnConvolutionFwdAlgo_t algorithm, size_t* bytes) {
  *bytes = 0;
  insist(input->is_half || !window->allows_tf32, "cuDNN may round f32 to TF32");
  bool fits = algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM &&
              input->sizes[1] == filter->sizes[1] * window->groups;
  for (const int axis : {0, 1}) {
    const long reach = (filter->sizes[2 + axis] - 1) * window->dilation[axis] + 1;
    fits = fits && result->sizes[2 + axis] ==
                       1 + (input->sizes[2 + axis] + 2 * window->pad[axis] - reach) / window->stride[axis];
  }
  return fits ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}
cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t input,
                                      const void* input_data, cudnnFilterDescriptor_t filter,
                                      const void* filter_data, cudnnConvolutionDescriptor_t window,
                                      cudnnConvolutionFwdAlgo_t /*algorithm*/, void* /*workspace*/,
                                      size_t /*bytes*/, const void* beta, cudnnTensorDescriptor_t result,
                                      void* result_data) {
  insist_on_assignment(alpha, beta);
  enqueue(handle->stream,
          convolution{*input, input_data, *filter, filter_data, *window, *result, result_data});
  return CUDNN_STATUS_SUCCESS;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
