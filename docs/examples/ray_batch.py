"""Usage: ray_batch.py MODEL IMAGES.npy

Classifies an array of images on a Ray cluster: that at $RAY_ADDRESS, or else a local one.
"""

import itertools
import sys

import numpy as np
import ray
from numpy.typing import NDArray

import clinfer

BATCH = 64


class Classifier:
    """An actor, so that the model travels and is compiled once for each worker."""

    def __init__(self, model: clinfer.Model) -> None:
        self.model = model

    def classify(self, images: NDArray[np.float32]) -> list[int]:
        (scores,) = self.model(images).values()
        return [int(row.argmax()) for row in scores]


def main(model_file: str, images_file: str) -> None:
    ray.init(include_dashboard=False)
    model = ray.put(clinfer.Model(model_file, precision="f16"))
    # Ray shows each actor only its own GPU, which is then the best device.
    gpus = int(ray.cluster_resources().get("GPU", 0))
    actor = ray.remote(num_gpus=min(gpus, 1))(Classifier)
    workers = [actor.remote(model) for _ in range(gpus or 2)]

    images = np.load(images_file, mmap_mode="r")
    turns = zip(itertools.cycle(workers), range(0, len(images), BATCH))
    jobs = [worker.classify.remote(np.array(images[start : start + BATCH])) for worker, start in turns]
    print(*itertools.chain.from_iterable(ray.get(jobs)))


if __name__ == "__main__":
    main(*sys.argv[1:])
