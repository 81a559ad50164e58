# Mesa's OpenCL driver, rusticl, on llvmpipe. It has the compiler that Mesa's users have on AMD's, Intel's and Arm's
# GPUs, but for the last stage. Debian 14 gives the newest; $CLINFER_MESA_SUITE may name another release.
# It runs this system's build, or the tests beside $CLINFER_NATIVE.
# shellcheck shell=bash disable=SC2154

root=$build/root

# llvmpipe calls itself a GPU on request, and so gets the kernels for GPUs. Its last stage takes less time unoptimised.
on_mesa() {
  RUSTICL_ENABLE=llvmpipe RUSTICL_DEVICE_TYPE=gpu GALLIVM_PERF=nopt CLINFER_CACHE=$build/cache \
    MESA_SHADER_CACHE_DIR=$build/mesa-cache tools/debian-root run "$root" "$@"
}

# check_suite NAME PATTERN...
check_suite() {
  CLINFER_TESTS_RUN_ONCE=1 on_mesa "$programs/$1_tests" --gtest_brief=1 "--gtest_filter=$(IFS=: && echo "${*:2}")"
}

tools/install-packages tests mesa
tools/debian-root make "$root" "${CLINFER_MESA_SUITE:-forky}" "$(dpkg --print-architecture)" mesa-opencl-icd
programs=$(dirname "${CLINFER_NATIVE:-$native_build/bin/clinfer}")
if [[ -z ${CLINFER_NATIVE:-} ]]; then
  (build=$native_build && configure -DCLINFER_BUILD_TESTS=ON)
  cmake --build "$native_build" --parallel "$(nproc)" --target clinfer_cli {backends,device,kernels,runtime}_tests
fi

# A kernel takes about a second to build, so these are a few for each family. The driver has no f64.
unset CLINFER_DEVICE CLINFER_FULL_TESTS
set -o noglob
check_suite backends '*'
check_suite device '*'
check_suite kernels Functions.{ActivationsOf,EltwiseModesOf,Conversions}*/{f32,i64} Functions.Conversions*/f16 \
  Map.{ExpErf,Gelu,Broadcasts}* Eltwise.* Quantize.RoundsHalves* Bfloats.* BitCast.* \
  Reduce.{EachMode,CutsLong,Integers,SumsHalves}* Reductions.ANorm* Pooling.KeepsNan* \
  Convolution.MatchesTheReference/{Padded,Depthwise,FirstLayerPlanar} Gemm.MatchesTheReference/{Ragged,OneRow} \
  Product.KeepsNan* FewRows.TakesRagged* Blocks.Scales* Quantised.{Extreme,HalvesGo,DynamicQ,FakeQ}* \
  Ragged/AttentionSizes.IsOneKernel/0 Token/Decoding.IsOneStep/Several Attention.GivesNan* \
  Recurrence.OfAGruThatResetsAfterIt Scatter.Combines* TopK.OrdersShort* CumulativeSum.Multiplies* \
  NonZero.CountsNan* BoxSuppression.* Regions.ArePooled* Custom.Sees* Composites.RandomTensors
check_suite runtime RunFaults.{NameTheNode,IntegersAreNot}* Overflow.HealsBeforeANorm AnyShape.NewShapesBuildNothing \
  State.KeepsItsValues* Loops.Carry* SavedKernels.*
set +o noglob
on_mesa "$programs/clinfer" selftest --no-timing
check_demo on_mesa "$programs/clinfer"
check_exchange on_mesa "$programs/clinfer"
