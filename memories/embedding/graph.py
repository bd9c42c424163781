"""Makes an int8 ONNX graph from a torch model. Only the export process imports this."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from transformers import AttentionInterface

# Architectures in which a token attends to every other, or to those within a window: one unpadded text needs no mask.
_PLAIN_ATTENTION = {"bert", "roberta", "xlm-roberta", "modernbert"}
_OUT_OF_SIGHT = -1e4  # added to an attention score


class _MultiHeadAttention(torch.autograd.Function):
    """Exports as ONNX Runtime's one attention operator, which saves about a sixth of the model's time."""

    @staticmethod
    def forward(context: Any, query: Any, key: Any, value: Any, bias: Any, heads: int, scale: float) -> torch.Tensor:
        by_head = (states.unflatten(2, (heads, -1)).transpose(1, 2) for states in (query, key, value))
        attended = torch.nn.functional.scaled_dot_product_attention(*by_head, attn_mask=bias, scale=scale)
        return attended.transpose(1, 2).flatten(2)

    @staticmethod
    def symbolic(graph: Any, query: Any, key: Any, value: Any, bias: Any, heads: int, scale: float) -> Any:
        inputs = [query, key, value]
        if bias is not None:  # it is the operator's sixth input
            absent = graph.op("prim::Constant").setType(torch.OptionalType.ofTensor())
            inputs += [absent, absent, bias]
        node = graph.op("com.microsoft::MultiHeadAttention", *inputs, num_heads_i=heads, scale_f=scale)
        return node.setType(query.type())


def _fused_attention(
    module: Any, query: Any, key: Any, value: Any, attention_mask: Any, scaling: float, **options: Any
) -> tuple[torch.Tensor, None]:
    heads, width = int(query.shape[1]), int(query.shape[3])
    merged = (states.transpose(1, 2).reshape(1, -1, heads * width) for states in (query, key, value))
    bias = None
    if window := options.get("sliding_window"):
        positions = torch.arange(query.shape[2])
        bias = ((positions[:, None] - positions).abs() >= window)[None, None].float() * _OUT_OF_SIGHT
    return _MultiHeadAttention.apply(*merged, bias, heads, float(scaling)).reshape(1, -1, heads, width), None


class _SingleText(torch.nn.Module):
    """A sentence-transformers model as a function of one unpadded sequence."""

    def __init__(self, model: Any, output: str) -> None:
        super().__init__()
        self.model = model
        self.output = output

    def forward(self, input_ids: torch.Tensor, token_type_ids: torch.Tensor) -> torch.Tensor:
        features = {"input_ids": input_ids, "attention_mask": torch.ones_like(input_ids)}
        if "token_type_ids" in self.model.tokenizer.model_input_names:
            features["token_type_ids"] = token_type_ids
        return self.model(features)[self.output].reshape(1, -1)


def trace(model: Any, output: str, example_ids: list[int], path: Path) -> None:
    """Write the model, pooling included, as a float graph."""
    transformer = model.transformers_model
    if transformer is not None and transformer.config.model_type in _PLAIN_ATTENTION:
        AttentionInterface.register("fused", _fused_attention)
        transformer.set_attn_implementation("fused")
    ids = torch.tensor([example_ids])
    inputs = ["input_ids", "token_type_ids"]
    with torch.no_grad():
        torch.onnx.export(
            _SingleText(model, output).eval(),
            (ids, torch.zeros_like(ids)),
            str(path),
            input_names=inputs,
            output_names=["output"],
            dynamic_axes={name: {1: "tokens"} for name in inputs},
            opset_version=17,
            dynamo=False,
        )


def write_variants(source: Path, target: Path) -> Iterator[str]:
    """Write ever slower and more faithful forms of a float graph to `target`, naming each once it is there."""
    _quantize(source, target, keep_float=[])
    yield "int8"
    _quantize(source, target, keep_float=_narrowing_products(source))
    yield "mixed"
    shutil.copyfile(source, target)
    yield "float32"


def set_weights_apart(path: Path, weights_name: str) -> None:
    """ONNX Runtime maps such a file, so processes share the table of tokens and load only the rows that they use."""
    onnx.save(onnx.load(path), path, save_as_external_data=True, location=weights_name)
    shutil.copymode(path, path.with_name(weights_name))


def _narrowing_products(source: Path) -> list[str]:
    """The second product of each feed-forward block, whose input has outliers in some models, such as MPNet."""
    graph = onnx.load(source).graph
    narrowing = {
        weight.name for weight in graph.initializer if len(weight.dims) == 2 and weight.dims[0] > weight.dims[1]
    }
    return [node.name for node in graph.node if node.op_type == "MatMul" and node.input[1] in narrowing]


def _quantize(source: Path, target: Path, keep_float: list[str]) -> None:
    # Full-range weights overflow the 16-bit sums of processors without VNNI. Seven bits are safe on any
    # processor, so a cache may move between machines.
    quantize_dynamic(
        source,
        target,
        nodes_to_exclude=keep_float,
        per_channel=True,
        reduce_range=True,
        weight_type=QuantType.QInt8,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
