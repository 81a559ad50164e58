"""Usage: find_speech.py SAMPLES.npy RESULT.npz"""

import sys

import numpy as np
import torch
from silero_vad import get_speech_timestamps, load_silero_vad

model = load_silero_vad(onnx=True)
samples = torch.from_numpy(np.load(sys.argv[1]))
spans = [(each["start"], each["end"]) for each in get_speech_timestamps(samples, model)]
np.savez(sys.argv[2], spans=spans, probabilities=model.audio_forward(samples, 16000))
