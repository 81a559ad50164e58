// Usage: classify_in_c MODEL IMAGE
//
// Describes a classifier of grey images, and prints the class of one. It uses the C API, in C99.
#include <clinfer/clinfer.h>
#include <inttypes.h>
#include <stb_image.h>
#include <stdio.h>
#include <stdlib.h>

// A program that goes on after a failure would call clinfer_error_release.
static clinfer_error* error;

static void fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void check(clinfer_status status) {
  if (status != CLINFER_OK) fail(clinfer_error_message(error));
}

static void print_port(const clinfer_port_info* port) {
  printf("%s", port->name);
  for (int64_t axis = 0; axis < port->rank; ++axis) {
    if (port->shape[axis] < 0) {
      printf(" [%s]", port->symbols[axis]);
    } else {
      printf(" %" PRId64, port->shape[axis]);
    }
  }
  printf("\n");
}

static float* read_grey_image(const char* path, int* width, int* height) {
  unsigned char* bytes = stbi_load(path, width, height, NULL, 1);
  if (bytes == NULL) fail(stbi_failure_reason());
  const size_t count = (size_t)*width * (size_t)*height;
  float* pixels = malloc(count * sizeof(float));
  if (pixels == NULL) fail("out of memory");
  for (size_t index = 0; index < count; ++index) pixels[index] = bytes[index] / 255.0F;
  stbi_image_free(bytes);
  return pixels;
}

static int64_t best_class(const clinfer_memory* output) {
  const clinfer_memory_info* info;
  check(clinfer_memory_get_info(output, &info, &error));
  if (info->type != CLINFER_F32) fail("the scores are not f32");
  float* scores = malloc((size_t)info->bytes);
  check(clinfer_memory_read(output, scores, info->bytes, &error));
  int64_t best = 0;
  for (int64_t index = 1; index < info->bytes / (int64_t)sizeof(float); ++index) {
    if (scores[index] > scores[best]) best = index;
  }
  free(scores);
  return best;
}

int main(int count, char** arguments) {
  if (count != 3) fail("usage: classify_in_c MODEL IMAGE");

  clinfer_model* model;
  const clinfer_port_info* input_port;
  const clinfer_port_info* output_port;
  check(clinfer_model_load(arguments[1], NULL, NULL, &model, &error));
  check(clinfer_model_get_input(model, 0, &input_port, &error));
  check(clinfer_model_get_output(model, 0, &output_port, &error));
  print_port(input_port);
  print_port(output_port);

  clinfer_engine* engine;
  clinfer_program* program;
  clinfer_network* network;
  check(clinfer_engine_create(NULL, NULL, &engine, &error));
  check(clinfer_program_create(engine, model, NULL, &program, &error));
  check(clinfer_network_create(program, NULL, &network, &error));

  int width;
  int height;
  float* pixels = read_grey_image(arguments[2], &width, &height);
  const int64_t shape[] = {1, 1, height, width};
  const int64_t bytes = (int64_t)sizeof(float) * height * width;
  clinfer_memory* input;
  check(clinfer_memory_attach(pixels, bytes, CLINFER_F32, shape, 4, &input, &error));
  check(clinfer_network_set_input(network, input_port->name, input, &error));
  clinfer_memory_release(input);
  free(pixels);

  clinfer_run* run;
  clinfer_memory* output;
  check(clinfer_network_run(network, &run, &error));
  check(clinfer_run_get_output(run, output_port->name, &output, &error));
  printf("class %" PRId64 "\n", best_class(output));

  clinfer_memory_release(output);
  clinfer_run_release(run);
  clinfer_network_release(network);
  clinfer_program_release(program);
  clinfer_engine_release(engine);
  clinfer_model_release(model);
  return 0;
}
