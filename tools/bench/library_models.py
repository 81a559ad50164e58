"""Architectures of torchvision and transformers, as functions from tensors to one tensor.

Each library takes seconds to import, so it is imported only for its own models.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

VOCABULARY = 30522


class FirstOutput(nn.Module):
    """A model whose inputs are given in the order of `names`."""

    def __init__(self, model: nn.Module, *names: str) -> None:
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, *inputs: Tensor) -> Tensor:
        results = self.model(**dict(zip(self.names, inputs, strict=True)))
        return next(iter(results.values())) if isinstance(results, Mapping) else results


def torchvision_model(name: str, **options: Any) -> nn.Module:
    import torchvision

    return torchvision.models.get_model(name, **options)


def transformers_model(name: str, input_name: str, **sizes: Any) -> nn.Module:
    import transformers

    kind = getattr(transformers, name)
    return FirstOutput(kind(kind.config_class(**sizes)), input_name)


class Bert(nn.Module):
    """From token ids, without padding, to the last hidden state."""

    def __init__(self, layers: int, width: int) -> None:
        import transformers

        super().__init__()
        config = transformers.BertConfig(
            vocab_size=VOCABULARY, num_hidden_layers=layers, hidden_size=width, intermediate_size=4 * width
        )
        model = transformers.BertModel(config, add_pooling_layer=False)
        self.embeddings = model.embeddings
        self.encoder = model.encoder

    def forward(self, input_ids: Tensor) -> Tensor:
        return self.encoder(self.embeddings(input_ids)).last_hidden_state


class ModernBert(nn.Module):
    """Once traced, the library would mask the global layers too, which bars PyTorch's fastest attention."""

    def __init__(self, **sizes: Any) -> None:
        import transformers

        super().__init__()
        config = transformers.ModernBertConfig(**sizes)
        self.reach = config.local_attention // 2
        self.model = transformers.ModernBertModel(config)

    def forward(self, input_ids: Tensor) -> Tensor:
        places = torch.arange(input_ids.shape[1], device=input_ids.device)
        is_near = (places[:, None] - places).abs() <= self.reach
        masks = {"full_attention": None, "sliding_attention": is_near[None, None]}
        return self.model(input_ids, masks).last_hidden_state


class MpNet(nn.Module):
    """The library works out the positions' bias on the host, which no CUDA graph can record."""

    def __init__(self, **sizes: Any) -> None:
        import transformers

        super().__init__()
        self.model = transformers.MPNetModel(transformers.MPNetConfig(**sizes), add_pooling_layer=False)

    def forward(self, input_ids: Tensor) -> Tensor:
        encoder = self.model.encoder
        places = torch.arange(input_ids.shape[1], device=input_ids.device)
        buckets = encoder.relative_position_bucket(places - places[:, None])
        bias = encoder.relative_attention_bias(buckets).permute(2, 0, 1)[None]
        hidden = self.model.embeddings(input_ids)
        for layer in encoder.layer:
            hidden = layer(hidden, position_bias=bias)[0]
        return hidden


def deeplabv3() -> nn.Module:
    return FirstOutput(torchvision_model("deeplabv3_resnet50", weights_backbone=None), "x")


def segformer_b2() -> nn.Module:
    return transformers_model(
        "SegformerForSemanticSegmentation",
        "pixel_values",
        hidden_sizes=[64, 128, 320, 512],
        depths=[3, 4, 6, 3],
        decoder_hidden_size=768,
        num_labels=150,
    )


def whisper_small_encoder() -> nn.Module:
    from transformers.models.whisper.modeling_whisper import WhisperConfig, WhisperEncoder

    config = WhisperConfig(d_model=768, encoder_layers=12, encoder_attention_heads=12, encoder_ffn_dim=3072)
    return FirstOutput(WhisperEncoder(config), "input_features")


def fast_conformer() -> nn.Module:
    return transformers_model(
        "ParakeetEncoder", "input_features", hidden_size=512, num_hidden_layers=17, intermediate_size=2048
    )


def hubert_base() -> nn.Module:
    """Its weight norm is folded into the weights, as for deployment."""
    model = transformers_model("HubertModel", "input_values")
    layer = model.get_submodule("model.encoder.pos_conv_embed.conv")
    nn.utils.parametrize.remove_parametrizations(layer, "weight")
    return model


def dac_decoder() -> nn.Module:
    from transformers.models.dac.modeling_dac import DacConfig, DacDecoder

    return DacDecoder(DacConfig(sampling_rate=44_100))


def hifi_gan() -> nn.Module:
    return transformers_model(
        "SpeechT5HifiGan",
        "spectrogram",
        upsample_rates=[8, 8, 2, 2],
        upsample_kernel_sizes=[16, 16, 4, 4],
        normalize_before=False,
    )
