"""The one pass over a split that scores, the error analysis and the report all start from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from yolov1_cli.annotations.records import Sample
from yolov1_cli.boxes import Detections
from yolov1_cli.metrics.overlaps import Overlaps, Pairs, find_overlaps, find_pairs
from yolov1_cli.metrics.tables import Objects, Ranking, gather_objects, image_order, rank_detections
from yolov1_cli.metrics.voc import VocScores, score_voc


@dataclass(frozen=True, slots=True, eq=False)
class Matching:
    """Detections matched to objects by VOC's rules. Image indices count along `samples`."""

    samples: list[Sample]
    classes: Sequence[str]
    objects: Objects
    ranking: Ranking
    overlaps: Overlaps
    voc: VocScores

    def pairs(self, detections: np.ndarray, least: float) -> Pairs:
        """The objects of any class that these detections overlap by an IoU of `least` or more."""
        return find_pairs(self.objects, self.ranking, detections, least)

    def unit_boxes(self) -> np.ndarray:
        """(M, 4) the objects' corners as shares of their images."""
        sizes = np.array([(sample.width, sample.height) * 2 for sample in self.samples]).reshape(-1, 4)
        return self.objects.boxes / sizes[self.objects.images]


def match(samples: Sequence[Sample], detections: Sequence[Detections], classes: Sequence[str]) -> Matching:
    """Match `detections[i]` against `samples[i]`. The labels of both index `classes`."""
    if len(samples) != len(detections):
        raise ValueError(f"{len(samples)} samples need as many Detections, not {len(detections)}")
    order = image_order(samples)
    ordered = [samples[index] for index in order]
    objects = gather_objects(ordered, len(classes))
    ranking = rank_detections([detections[index] for index in order], len(classes))
    overlaps = find_overlaps(objects, ranking)
    return Matching(ordered, classes, objects, ranking, overlaps, score_voc(objects, ranking, overlaps, len(classes)))
