#include "backends/nvidia/ptx.hpp"

#include <gmock/gmock.h>

#include "clinfer/error.hpp"
#include "core/throws.hpp"

namespace clinfer::backend {
namespace {

TEST(Ptx, PutsTheSizeOfAClusterBeforeTheBody) {
  EXPECT_EQ(nvidia::with_clusters(".entry k()\n{\n//.reqnctapercluster 8, 1, 1;\n}"),
            ".entry k()\n.explicitcluster\n.reqnctapercluster 8, 1, 1\n{\n//.reqnctapercluster 8, 1, 1;\n}");
  EXPECT_EQ(nvidia::with_clusters(".entry k()\n{}"), ".entry k()\n{}");
}

TEST(Ptx, UncoversInstructionsAndChangesTheTarget) {
  const std::string hidden =
      ".target sm_90, texmode_independent\n//sm_90a wgmma.fence;\n\t//sm_90a wgmma.wait;\n";
  EXPECT_EQ(nvidia::retarget_to_sm90a(hidden),
            ".target sm_90a, texmode_independent\nwgmma.fence;\n\twgmma.wait;\n");
  EXPECT_EQ(nvidia::retarget_to_sm90a(".target sm_90a\n//sm_90a x;"), ".target sm_90a\nx;");
  EXPECT_EQ(nvidia::retarget_to_sm90a(".target sm_90\n// ret;"), ".target sm_90\n// ret;");
  EXPECT_THAT([] { return nvidia::retarget_to_sm90a(".target sm_80\n//sm_90a x;"); },
              throws<device_error>("sm_90a"));
}

TEST(Ptx, LargeLocalMemoryBecomesDynamic) {
  EXPECT_EQ(nvidia::with_dynamic_local_memory("// k_$_large_local has been demoted\n.entry k()\n{\n"
                                              ".shared .b8 k_$_small[8];\n"
                                              ".shared .align 16 .b8 k_$_large_local[74752];\n}"),
            "// k_$_large_local has been demoted\n.extern .shared .align 16 .b8 k_$_large_local[];\n"
            ".entry k()\n{\n.shared .b8 k_$_small[8];\n\n}");
  EXPECT_EQ(nvidia::with_dynamic_local_memory(".entry k()"), ".entry k()");
  EXPECT_THAT([] { return nvidia::with_dynamic_local_memory(".entry k()\n.local .b8 large_local[4];"); },
              throws<device_error>("unknown way"));
}

}  // namespace
}  // namespace clinfer::backend
