"""The architectures: mostly the smallest member of each family."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

Shape = tuple[int, ...]
Library = Literal["timm", "torchvision", "transformers"]
# A spectrogram is batch, bins, frames; frames are batch, frames, bins.
Signal = Literal["image", "video", "tokens", "waveform", "spectrogram", "frames"]


@dataclass(frozen=True)
class Architecture:
    library: Library
    model: str  # The library's name for it.
    signal: Signal = "image"
    options: dict[str, Any] = field(default_factory=dict)  # For the constructor, or the config.
    size: Shape = ()  # Of one item, if the model takes no other.
    shapes: tuple[Shape, ...] = ()  # In place of a random one. The axes in which they differ are symbolic.
    is_all_symbolic: bool = False  # Or else only those, and the batch.
    dynamo: bool = False  # The tracing exporter is several times quicker.

    @property
    def name(self) -> str:
        return f"{self.library}/{self.model}"


def _timm(names: str, **fields: Any) -> list[Architecture]:
    return [Architecture("timm", name, **fields) for name in names.split()]


def _torchvision(names: str, **fields: Any) -> list[Architecture]:
    return [Architecture("torchvision", name, **fields) for name in names.split()]


def _transformers(names: str, signal: Signal, size: Shape = (), **config: Any) -> list[Architecture]:
    return [Architecture("transformers", name, signal, config, size) for name in names.split()]


def _decoder(name: str, width: int, inner: int, heads: int, groups: int, **config: Any) -> list[Architecture]:
    config |= {"hidden_size": width, "intermediate_size": inner, "num_hidden_layers": 2}
    return _transformers(name, "tokens", num_attention_heads=heads, num_key_value_heads=groups, **config)


def _by_dynamo(architectures: list[Architecture]) -> list[Architecture]:
    return [replace(each, dynamo=True) for each in architectures]


# Cases that have failed on a GPU.
PINNED = [
    *_timm("densenet121", shapes=((1, 3, 224, 224), (16, 3, 224, 224))),
    *_timm("regnety_032", shapes=((4, 3, 224, 224),)),
    *_torchvision(
        "resnet50", shapes=((1, 3, 224, 224), (1, 3, 256, 288), (1, 3, 288, 352), (1, 3, 320, 416))
    ),
]

# These have the most kernels or take longest to export, so they start first.
SLOW = [
    *_timm("""
        pnasnet5large hrnet_w18_small inception_resnet_v2 inception_v4 mixnet_s dpn68 rexnet_100
        coat_lite_tiny gcvit_xxtiny mvitv2_tiny maxvit_pico_rw_256 swinv2_tiny_window8_256 efficientvit_m0
        tnt_s_patch16_224 sequencer2d_s rdnet_tiny cait_xxs24_224 crossvit_tiny_240 volo_d1_224 ghostnetv2_100
        nextvit_small davit_tiny twins_svt_small xcit_nano_12_p16_224 eca_nfnet_l0 tresnet_m
    """),
    *_torchvision("swin_t googlenet inception_v3"),
    *_torchvision("s3d", signal="video", size=(3, 16, 224, 224)),
]

CONVOLUTIONAL = [
    *_timm("""
        resnet10t resnetblur18 seresnext26d_32x4d ecaresnet26t resnetv2_18 resnetv2_50d_gn resnetv2_50d_evos
        resnetv2_50d_frn res2net50_48w_2s resnest14d skresnet18 legacy_seresnet18 gcresnext26ts
        bat_resnext26ts gernet_s repvgg_a0 mobileone_s0 regnetx_002 regnetz_005 nf_regnet_b0
        cs3darknet_focus_s darknet17 cspresnet50 dla34 dla46x_c selecsls42 ese_vovnet19b_dw hgnetv2_b0
        legacy_xception xception41 tf_efficientnet_lite0 tf_efficientnetv2_b0 efficientnet_es tinynet_e
        fbnetc_100 spnasnet_100 semnasnet_075 mobilenetv1_100 mobilenetv4_conv_small lcnet_050 hardcorenas_a
        ghostnet_050 repghostnet_050 repvit_m0_9 fasternet_t0 starnet_s050 convnextv2_atto inception_next_atto
        convmixer_1024_20_ks9_p14 mambaout_femto focalnet_tiny_srf poolformer_s12
    """),
    *_by_dynamo(_timm("convnext_atto mobilenetv3_small_050 resnet26d")),
    *_torchvision("""
        squeezenet1_1 resnet18 resnext50_32x4d mobilenet_v2 mobilenet_v3_large mnasnet0_5 shufflenet_v2_x0_5
        efficientnet_b0 regnet_y_400mf convnext_tiny
    """),
    *_torchvision("alexnet vgg11_bn", size=(3, 224, 224)),
    *_torchvision(
        "fcn_resnet50 deeplabv3_mobilenet_v3_large lraspp_mobilenet_v3_large",
        options={"weights_backbone": None},
    ),
    *_torchvision("r3d_18 mc3_18 r2plus1d_18", signal="video"),
]

VISION_TRANSFORMERS = [
    *_timm("""
        deit_tiny_distilled_patch16_224 vit_tiny_r_s16_p8_224 vit_relpos_small_patch16_224
        eva02_tiny_patch14_224 vit_small_patch16_dinov3 convit_tiny pit_ti_224 visformer_tiny levit_128s
        pvt_v2_b0 nest_tiny hiera_tiny_224 tiny_vit_5m_224 mobilevit_xxs mobilevitv2_050 edgenext_xx_small
        efficientformer_l1 efficientformerv2_s0 efficientvit_b0 fastvit_t8 swiftformer_xs shvit_s1
        caformer_s18 coatnet_nano_rw_224 botnet26t_256 lambda_resnet26t mobilenetv4_hybrid_medium
        vitamin_small_224 mixer_s32_224 gmlp_ti16_224 resmlp_12_224
    """),
    *_by_dynamo(_timm("vit_tiny_patch16_224 halonet26t")),
    *_torchvision("vit_b_32", size=(3, 224, 224)),
    *_transformers(
        "BeitModel Dinov2Model CLIPVisionModel SiglipVisionModel",
        "image",
        (3, 224, 224),
        num_hidden_layers=2,
        image_size=224,
    ),
    *_transformers("YolosForObjectDetection", "image", num_hidden_layers=2),
    *_transformers("SegformerForSemanticSegmentation GLPNForDepthEstimation", "image"),
    *_transformers("CvtModel", "image", depth=[1, 2, 3]),
    *_transformers("Swin2SRForImageSuperResolution", "image", (3, 48, 64), depths=[2], num_heads=[6]),
    *_transformers("DepthAnythingForDepthEstimation", "image", (3, 154, 210)),
    *_transformers("DetrForObjectDetection", "image", encoder_layers=2, decoder_layers=2),
]

# Each has the widths of a published model, and two of its layers.
TEXT = [
    *_transformers(
        """
        BertModel RobertaModel DistilBertModel ElectraModel MPNetModel MobileBertModel SqueezeBertModel
        ConvBertModel RoFormerModel DebertaModel NystromformerModel GPT2LMHeadModel
        OPTForCausalLM GPTBigCodeModel OpenAIGPTModel BioGptModel XGLMModel
        """,
        "tokens",
        num_hidden_layers=2,
    ),
    *_transformers("CLIPTextModel", "tokens", (77,), num_hidden_layers=2),
    *_transformers("ModernBertModel", "tokens", num_hidden_layers=3),
    *_transformers(
        "AlbertModel DebertaV2Model",
        "tokens",
        num_hidden_layers=2,
        hidden_size=768,
        intermediate_size=3072,
        num_attention_heads=12,
    ),
    *_transformers("T5Model MT5EncoderModel", "tokens", num_layers=2, num_decoder_layers=2),
    *_transformers("BartModel", "tokens", encoder_layers=1, decoder_layers=1),
    *_transformers("BloomModel", "tokens", hidden_size=1024, n_head=16, n_layer=2),
    *_transformers(
        "GPTNeoModel",
        "tokens",
        hidden_size=768,
        num_heads=12,
        num_layers=2,
        attention_types=[[["global", "local"], 1]],
    ),
    *_transformers("CodeGenModel", "tokens", n_embd=1024, n_head=16, n_layer=2, rotary_dim=32),
    *_transformers("FalconModel", "tokens", hidden_size=2048, num_attention_heads=32, num_hidden_layers=1),
    *_decoder("GPTNeoXForCausalLM", 512, 2048, heads=8, groups=8),
    *_decoder("LlamaForCausalLM", 576, 1536, heads=9, groups=3),
    *_decoder("Qwen2Model", 896, 4864, heads=14, groups=2),
    *_decoder("Gemma3TextModel", 640, 2048, heads=4, groups=1),
    *_by_dynamo(_decoder("Qwen3Model", 1024, 3072, heads=16, groups=8)),
]

AUDIO = [
    *_transformers(
        "Wav2Vec2ForCTC HubertModel WavLMModel Data2VecAudioModel SEWModel", "waveform", num_hidden_layers=2
    ),
    *_transformers("Wav2Vec2ConformerModel", "waveform", num_hidden_layers=1),
    *_transformers("ASTModel", "frames", (256, 128), num_hidden_layers=2, max_length=256),
    *_transformers("Wav2Vec2BertModel", "frames", (93, 160), num_hidden_layers=1),
    *_transformers("SpeechT5HifiGan", "frames", (24, 80)),
    *_transformers("WhisperForAudioClassification", "spectrogram", (80, 3000), encoder_layers=2),
]

# Their sizes depend on data.
DECIDING = [
    *_torchvision("ssdlite320_mobilenet_v3_large", size=(3, 320, 320), options={"weights_backbone": None}),
    *_torchvision(
        "fasterrcnn_mobilenet_v3_large_320_fpn",
        size=(3, 240, 320),
        options={"weights_backbone": None, "box_score_thresh": 0.01},
    ),
    *_torchvision(
        "fcos_resnet50_fpn",
        size=(3, 192, 256),
        options={"weights_backbone": None, "min_size": 192, "max_size": 256},
    ),
]

OTHERS = [*CONVOLUTIONAL, *VISION_TRANSFORMERS, *TEXT, *AUDIO, *DECIDING]
ARCHITECTURES = {each.name: each for each in (*PINNED, *SLOW, *OTHERS)}
