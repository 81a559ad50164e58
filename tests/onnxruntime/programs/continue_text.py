"""Usage: continue_text.py MODEL RESULT.npz"""

import sys

import numpy as np
from optimum.onnxruntime import ORTModelForCausalLM
from transformers import AutoTokenizer

model = ORTModelForCausalLM.from_pretrained(sys.argv[1])
prompt = AutoTokenizer.from_pretrained(sys.argv[1])("The capital of France is", return_tensors="pt")
made = model.generate(
    **prompt, max_new_tokens=12, do_sample=False, return_dict_in_generate=True, output_logits=True
)
np.savez(sys.argv[2], tokens=made.sequences, logits=np.stack(made.logits))
