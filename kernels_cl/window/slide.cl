// Pooling and depthwise convolution: operation x reader x epilogue. The operation supplies `START`,
// `PADDING`, `weights_at`, `take` and `conclude`, and the reader `window_input` and `input_at`.

// The taps along x that are read together, and the inputs that they cover. A wide window takes several runs.
#define TAP_RUNS ((WINDOW_X + 6) / 7)
#define TAP_RUN (PIXELS > 1 ? (WINDOW_X + TAP_RUNS - 1) / TAP_RUNS : 1)
#define INPUT_RUN ((PIXELS - 1) * STRIDE_X + TAP_RUN)

// Computes one pack of features at PIXELS neighbouring positions, and reads each input that their windows
// share once.
FUNCTION void slide(const arguments* args, window_input source, int image, int z, int y, int x, int feature) {
  const int count = lanes_left(FEATURES - feature);
  pack running[PIXELS];
  UNROLL for (int pixel = 0; pixel < PIXELS; ++pixel) running[pixel] = splat(START);

  for (int tap_z = 0; tap_z < WINDOW_Z; ++tap_z) {
    UNROLL_WINDOW for (int tap_y = 0; tap_y < WINDOW_Y; ++tap_y) {
      const int input_z = z * STRIDE_Z - PAD_Z + tap_z * DILATION_Z;
      const int input_y = y * STRIDE_Y - PAD_Y + tap_y * DILATION_Y;
      UNROLL_WINDOW for (int tap_x = 0; tap_x < WINDOW_X; tap_x += TAP_RUN) {
        pack inputs[INPUT_RUN];
        UNROLL for (int index = 0; index < INPUT_RUN; ++index) {
          const int input_x = x * STRIDE_X - PAD_X + tap_x * DILATION_X + index;
          inputs[index] = input_at(args, source, input_z, input_y, input_x);
        }
        UNROLL for (int tap = 0; tap < TAP_RUN; ++tap) {
          if (WINDOW_X % TAP_RUN != 0 && tap_x + tap >= WINDOW_X) break;
          const pack weights = weights_at(args, tap_z, tap_y, tap_x + tap, feature, count);
          UNROLL for (int pixel = 0; pixel < PIXELS; ++pixel) {
            EACH_LANE {
              LANE(running[pixel]) =
                  take(LANE(running[pixel]), LANE(inputs[pixel * STRIDE_X + tap]), LANE(weights));
            }
          }
        }
      }
    }
  }

  const int first_row = ((image * OUTPUT_Z + z) * OUTPUT_Y + y) * OUTPUT_X + x;
  UNROLL for (int pixel = 0; pixel < PIXELS; ++pixel) {
    if (OUTPUT_X % PIXELS != 0 && x + pixel >= OUTPUT_X) break;
    window_finish(args, window_fetch(args, first_row + pixel, 0, feature, count),
                  conclude(args, running[pixel], z, y, x + pixel));
  }
}

FUNCTION int take_digit(uint* index, uint radix) {
  const uint digit = *index % radix;
  *index /= radix;
  return digit;
}
