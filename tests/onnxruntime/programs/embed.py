"""Usage: embed.py MODEL RESULT.npz"""

import sys

import numpy as np
from optimum.onnxruntime import ORTModelForFeatureExtraction
from transformers import AutoTokenizer

model = ORTModelForFeatureExtraction.from_pretrained(sys.argv[1], subfolder="onnx", file_name="model.onnx")
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
batches = [
    ["A cat sleeps.", "The kitten is taking a nap."],
    ["Rates rose.", "Two", "Prices fell in the spring of that year."],
]
results = [
    model(**tokenizer(texts, padding=True, return_tensors="pt")).last_hidden_state for texts in batches
]
np.savez(sys.argv[2], *results)
