"""The figures that the paper prints in its Tables I to VI. None of them is ours."""

from typing import Any

from mlcc.nn.methods import arguments_of

METRICS = ("map_voc", "ace", "ece", "mce")  # mAP is × 100, and the errors are × 1,000
Figures = tuple[float, float, float, float]

_TABLE_I: dict[tuple[str, str], dict[str, Figures]] = {
    ("coco", "ssgrl"): {
        "nll": (84.0, 3.692, 4.108, 154.069),
        "ls": (83.9, 2.104, 1.741, 69.516),
        "fl": (84.0, 3.049, 4.734, 81.670),
        "flsd": (84.1, 3.546, 3.858, 133.999),
        "dca": (84.1, 3.376, 3.636, 127.368),
        "mmce": (84.1, 1.575, 2.951, 130.991),
        "mdca": (84.1, 3.449, 3.834, 148.859),
        "mbls": (83.3, 2.304, 2.188, 96.764),
        "dwbl": (84.0, 3.181, 4.345, 79.217),
        "dclr": (84.0, 1.459, 1.503, 59.018),
    },
    ("coco", "mlgcn"): {
        "nll": (83.0, 4.143, 5.072, 232.622),
        "ls": (83.5, 1.436, 2.165, 55.906),
        "fl": (83.0, 4.011, 5.007, 65.005),
        "flsd": (82.9, 4.196, 4.967, 48.713),
        "dca": (82.8, 3.931, 4.131, 120.012),
        "mmce": (82.8, 3.523, 3.840, 121.866),
        "mdca": (82.9, 3.880, 4.067, 125.018),
        "mbls": (83.3, 2.923, 2.954, 67.812),
        "dwbl": (81.3, 9.726, 11.170, 115.477),
        "dclr": (83.5, 1.037, 1.427, 26.411),
    },
    ("coco", "ctran"): {
        "nll": (83.5, 2.414, 3.675, 154.668),
        "ls": (83.8, 1.146, 1.866, 55.621),
        "fl": (83.6, 2.012, 3.023, 130.523),
        "flsd": (83.7, 1.915, 2.775, 100.296),
        "dca": (83.7, 2.180, 3.891, 130.962),
        "mmce": (83.7, 2.111, 2.874, 109.911),
        "mdca": (83.7, 1.942, 3.668, 125.107),
        "mbls": (83.9, 1.808, 2.582, 108.604),
        "dwbl": (83.6, 2.195, 2.519, 102.985),
        "dclr": (83.8, 0.862, 1.489, 51.854),
    },
    ("visual-genome", "ssgrl"): {
        "nll": (51.4, 5.053, 5.199, 52.272),
        "ls": (51.4, 4.400, 3.721, 35.902),
        "fl": (51.4, 4.814, 4.914, 42.745),
        "flsd": (51.5, 4.541, 4.874, 40.798),
        "dca": (51.6, 4.565, 4.820, 51.406),
        "mmce": (51.5, 4.560, 4.851, 46.015),
        "mdca": (51.4, 4.786, 5.054, 52.529),
        "mbls": (51.6, 4.741, 3.907, 45.676),
        "dwbl": (51.5, 4.494, 3.974, 37.851),
        "dclr": (51.4, 3.548, 2.887, 33.248),
    },
    ("visual-genome", "mlgcn"): {
        "nll": (48.6, 4.804, 4.811, 200.376),
        "ls": (48.7, 3.643, 3.892, 108.051),
        "fl": (48.7, 3.794, 3.907, 187.978),
        "flsd": (48.7, 3.587, 3.876, 189.701),
        "dca": (48.7, 4.518, 4.866, 178.643),
        "mmce": (48.6, 4.015, 4.598, 158.092),
        "mdca": (48.6, 4.076, 4.879, 150.159),
        "mbls": (48.7, 3.987, 4.675, 149.802),
        "dwbl": (48.6, 4.498, 4.523, 149.800),
        "dclr": (48.8, 3.580, 3.752, 72.487),
    },
    ("visual-genome", "ctran"): {
        "nll": (51.6, 4.338, 4.678, 44.497),
        "ls": (51.6, 2.985, 2.673, 33.170),
        "fl": (51.8, 4.012, 3.918, 39.124),
        "flsd": (51.8, 2.981, 3.513, 40.325),
        "dca": (51.6, 3.824, 4.198, 39.908),
        "mmce": (51.7, 4.032, 4.070, 44.307),
        "mdca": (51.7, 4.205, 4.273, 45.286),
        "mbls": (51.7, 2.964, 4.329, 57.031),
        "dwbl": (51.6, 3.415, 3.298, 36.267),
        "dclr": (51.6, 2.608, 2.480, 28.286),
    },
}

# Tables II to VI: SSGRL on MS-COCO, by the options in which DCLR differs from its defaults.
_ABLATIONS: list[tuple[dict[str, Any], Figures]] = [
    ({"contrastive": 0}, (84.1, 1.897, 1.647, 68.588)),
    ({"alpha": 0.02}, (84.1, 1.697, 1.863, 85.927)),
    ({"alpha": 0.03}, (84.1, 1.602, 1.795, 80.687)),
    ({"alpha": 0.1}, (83.9, 1.923, 2.072, 89.258)),
    ({"prototypes": 0}, (83.9, 1.789, 1.620, 64.028)),
    ({"prototypes": 0, "contrastive": 0}, (83.9, 1.831, 1.658, 66.291)),
    ({"prototypes": 0, "classification": False}, (83.9, 2.124, 1.748, 70.846)),
    ({"bank_size": 0}, (84.0, 1.801, 1.593, 67.293)),
    ({"bank_size": 0, "contrastive": 0}, (84.0, 1.895, 1.697, 69.081)),
    ({"bank_size": 0, "classification": False}, (84.0, 2.146, 1.790, 70.571)),
    ({"prototypes": 5}, (83.9, 1.582, 1.736, 70.689)),
    ({"prototypes": 20}, (83.8, 1.768, 2.052, 92.741)),
]


def published_figures(
    dataset: str | None, model: str, method: str, options: dict[str, Any]
) -> dict[str, float]:
    """By metric. Empty where the paper has no such run. A variant is known by its options, not its name."""
    defaults = {key: argument.default for key, argument in arguments_of(method).items()}
    changed = {key: value for key, value in options.items() if value != defaults.get(key)}
    figures = None
    if dataset and not changed:
        figures = _TABLE_I.get((dataset, model), {}).get(method)
    elif (dataset, model, method) == ("coco", "ssgrl", "dclr"):
        figures = next((figures for ablation, figures in _ABLATIONS if ablation == changed), None)
    return dict(zip(METRICS, figures, strict=True)) if figures else {}
