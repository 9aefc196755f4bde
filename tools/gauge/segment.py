"""Cuts field photos into objects with SAM 2.1 (Meta, Apache-2.0), for `photos.py` to sort into leaves and the rest.

It needs torch, transformers and OpenCV, and nothing of Leafwatch. The network only labels photos; none of it ships.

    python tools/gauge/segment.py DATA WORK
"""

import csv
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from transformers import Sam2Config, Sam2Model

NETWORK = "facebook/sam2.1-hiera-tiny"
SIDE = 512  # half of what it was trained at: four times as fast, and still finer than the finder's view
PHOTOS = {"strawberry-leaves": 118, "bean": 280, "apple": 140, "citrus": 80}
FIELD = ("strawberry-leaves", "bean")
ROUNDS, POINTS = 4, 8
LEAST_SCORE, LEAST_STABILITY = 0.7, 0.85


def load_network() -> Sam2Model:
    config = Sam2Config.from_pretrained(NETWORK)
    config.vision_config.backbone_feature_sizes = [[SIDE // step] * 2 for step in (4, 8, 16)]
    config.prompt_encoder_config.image_size = SIDE
    return Sam2Model.from_pretrained(NETWORK, config=config).eval()


@torch.inference_mode()
def segment(network: Sam2Model, bgr: np.ndarray, rounds: int) -> tuple[np.ndarray, np.ndarray]:
    """The logits and scores of the objects found. Each round prompts where there is no object yet."""
    rgb = (cv2.resize(bgr, (SIDE, SIDE))[..., ::-1] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    embedding = network.get_image_embeddings(torch.tensor(rgb.transpose(2, 0, 1)[None]).float())
    free = np.pad(np.ones((SIDE // 4 - 2,) * 2, np.uint8), 1)
    found, scores = [], []
    for _ in range(rounds):
        points = []
        for _ in range(POINTS):
            x, y = cv2.minMaxLoc(cv2.distanceTransform(free, cv2.DIST_L2, 3))[3]
            cv2.circle(free, (x, y), 5, 0, -1)
            points.append([[4.0 * x + 2, 4.0 * y + 2]])
        output = network(
            image_embeddings=embedding,
            input_points=torch.tensor([points]),
            input_labels=torch.ones(1, POINTS, 1, dtype=torch.long),
        )
        logits = output.pred_masks.numpy().reshape(-1, *free.shape)
        for one, score in zip(logits, output.iou_scores.numpy().ravel(), strict=True):
            if score > LEAST_SCORE and (one > 1).sum() > LEAST_STABILITY * (one > -1).sum():
                found.append(one)
                scores.append(score)
                if (one > 0).mean() < 0.5:
                    free[one > 0] = 0
    return np.array(found, np.float16).reshape(-1, *free.shape), np.array(scores)


def main(data: Path, work: Path) -> None:
    network = load_network()
    for name, count in PHOTOS.items():
        with (data / name / "train.csv").open(newline="") as file:
            paths = [data / name / row["path"] for row in csv.DictReader(file)]
        (work / "objects" / name).mkdir(parents=True, exist_ok=True)
        for number in np.random.default_rng(0).permutation(len(paths))[:count]:
            target = work / "objects" / name / f"{paths[number].stem}.npz"
            if not target.exists():
                logits, scores = segment(network, cv2.imread(str(paths[number])), ROUNDS if name in FIELD else 1)
                np.savez(target, logits=logits, scores=scores)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
