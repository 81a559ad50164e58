#include "fuzz/seeds.hpp"
#include "import/darknet_writer.hpp"

namespace clinfer::test::fuzz {

std::vector<std::string> cfg_seeds() {
  std::vector<std::string> seeds{
      darknet::pixel_detector, weighted_cfg(),
      "\xEF\xBB\xBF[network]\r\ninputs=6 # flat\r\n; remark\r\nletter_box=1\r\n[conn]\r\noutput=2\r\n[cost]"};
  for (const char* layers : {
           "[conv]\nfilters=4\nsize=3\nstride=2\npad=1\ngroups=2\ndilation=2\nactivation=mish",
           "[conv]\nsize=2\npadding=1\nstride_x=2\nstride_y=1\nantialiasing=1\ncbn=1\ndontloadscales=1",
           "[conv]\nfilters=16\n[conv]\nfilters=16\nshare_index=-1\nxnor=0\nactivation=normalize_channels",
           "[maxpool]\nsize=3\nstride=2\npadding=2\nantialiasing=2",
           "[maxpool]\nmaxpool_depth=1\nout_channels=3",
           "[local_avgpool]\nsize=2\nstride=2\npadding=1\n[avgpool]\n[softmax]\ngroups=2\ntemperature=0.5",
           "[empty]\n[activation]\nactivation=swish\n[route]\nlayers=-1,0\ngroups=2\ngroup_id=1",
           "[dropout]\n[upsample]\nstride=2\nscale=0.5\n[shortcut]\nfrom=0\n[upsample]\nstride=-4\n[shortcut]"
           "\nfrom=1,2",
           "[empty]\n[shortcut]\nfrom=-1\nweights_type=per_feature\nweights_normalization=relu",
           "[reorg]\nstride=2\n[reorg]\nstride=2\nreverse=1\n[reorg3d]\nstride=2\n[reorg3d]\nstride="
           "2\nreverse=1",
           "[empty]\n[avgpool]\n[scale_channels]\nfrom=0\nscale_wh=0\n[sam]\nfrom=0\n[softmax]\nspatial=1",
           "[yolo]\nclasses=3\nnum=3\nmask=0,2\nanchors=1,2,3,4,5,6\nscale_x_y=1.1\nnms_kind=diounms\nbeta_"
           "nms=0.5\n"
           "[region]\nclasses=3\nnum=2\ncoords=4\nsoftmax=1\nclassfix=-1\nanchors=1,2,3,4",
       }) {
    seeds.push_back(darknet::net(16, 4, 8) + layers + "\n");
  }
  return seeds;
}

std::string weighted_cfg() {
  return darknet::net(2, 2, 2) +
         "[conv]\nfilters=2\nbatch_normalize=1\n"                                         // 12 floats
         "[conv]\nfilters=2\nflipped=1\n"                                                 // 6
         "[batchnorm]\n"                                                                  // 8
         "[shortcut]\nfrom=0\nweights_type=per_channel\nweights_normalization=softmax\n"  // 4
         "[connected]\noutput=2\nbatch_normalize=1\n";                                    // 24
}

std::vector<std::string> weights_seeds() {
  const std::vector<float> floats(54, 0.5F);
  return {darknet::weights_file(floats), darknet::weights_file(floats, 0, 1),
          darknet::weights_file(floats, 1001)};
}

}  // namespace clinfer::test::fuzz
