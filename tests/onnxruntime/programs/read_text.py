"""Usage: read_text.py IMAGE RESULT.npz"""

import sys

import numpy as np
from rapidocr import RapidOCR

found = RapidOCR()(sys.argv[1])
np.savez(sys.argv[2], texts=found.txts, scores=found.scores, boxes=found.boxes)
