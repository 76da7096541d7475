"""k-means by cosine distance, which scikit-learn lacks. It stays on the data's device."""

import torch
import torch.nn.functional as F
from torch import Tensor


@torch.no_grad()
def kmeans(points: Tensor, clusters: int, iterations: int) -> Tensor:
    """Each point's cluster after Lloyd's iterations, starting from random points. A cluster may end up empty."""
    centres = points[torch.randperm(len(points), device=points.device)[:clusters]]
    numbers = torch.arange(len(centres), device=points.device)[:, None]
    nearest = torch.full((len(points),), -1, device=points.device)
    for _ in range(iterations):
        previous, nearest = nearest, (points @ F.normalize(centres).T).argmax(1)
        if points.is_cpu and torch.equal(previous, nearest):  # on a GPU, asking would cost more than going on
            break
        members = nearest == numbers
        # A centre's length doesn't matter, so the sum serves as the mean.
        centres = torch.where(members.any(1, keepdim=True), members.to(points.dtype) @ points, centres)
    return nearest
