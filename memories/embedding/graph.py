"""Makes an int8 ONNX graph from a torch model. Only the export process imports this."""

from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic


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


def quantize(source: Path, target: Path) -> None:
    # Full-range weights overflow the 16-bit sums of processors without VNNI. Seven bits are safe on any
    # processor, so a cache may move between machines.
    quantize_dynamic(
        source,
        target,
        per_channel=True,
        reduce_range=True,
        weight_type=QuantType.QInt8,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
