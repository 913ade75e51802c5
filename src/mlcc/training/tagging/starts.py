"""The encoder, and the scores that it gives the labels from their names alone."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mlcc.errors import InputError
from mlcc.nn.encoders import AnyFeatures, RegionFeatures, TokenFeatures
from mlcc.nn.encoders.texts import TextEncoder
from mlcc.nn.head_start import Prompt, embed_prompts
from mlcc.nn.name_start import FixedRivalsStart, NameStart, TokenStart, centre_names, spread_of
from mlcc.training.cache import FeatureCache, cached_tensor
from mlcc.training.devices import Devices
from mlcc.training.loader import Loader
from mlcc.training.naming import positive_threshold
from mlcc.training.recipe import fast_encoder, load_encoder
from mlcc.training.settings import Settings, resolve
from mlcc.training.tagging.folder import Label, State, TagFolder

# The assumed prevalence of each label, where there are few. A higher guess would fill the first grid of
# questions with items that lack the label.
_USUAL_SHARE = 1 / 12
Sample = Callable[[], Iterable[AnyFeatures]]


def settings_of(given: dict[str, Any]) -> Settings:
    """Return the settings of the run that a tagger writes. It has the smallest head, as that adds nothing."""
    return resolve(given | {"model": "linear", "method": "nll"})


class Starts:
    """Scores the labels from their names alone, as the starting point of each regression.

    A label's scores are fixed when it is added, so that later labels and rows leave its checks valid.
    """

    def __init__(self, folder: TagFolder, given: dict[str, Any], devices: Devices) -> None:
        settings, self._folder = settings_of(given), folder
        self.backbone, self._full_model = load_encoder(settings)
        if settings.inputs == "images" and not self.backbone.num_regions:
            raise _cannot_match_names_error(settings)
        fast = fast_encoder(self.backbone, settings, devices)
        self.settings = settings.fitted_to(
            self.backbone, np.zeros((1, 1)), engine="int8" if fast else "torch"
        )
        self.loader = Loader(fast or self.backbone.to(devices.device), self.settings, devices)
        self._cache = FeatureCache(self.loader.encoder)
        self._vectors: dict[Prompt, Tensor] = {}
        with folder.changing() as state:
            state.settings = given
            if state.encoder != self._cache.folder.name:  # the answers serve another encoder just as well
                state.encoder, state.usual = self._cache.folder.name, []
                state.labels = {name: _with_scale(label, None, None) for name, label in state.labels.items()}

    def fill(self, sources: dict[str, Any]) -> None:
        self._cache.fill(sources, self.loader.devices, self.loader.workers)

    def read(self, digests: Sequence[str]) -> AnyFeatures:
        features = self._cache.read(digests)
        if isinstance(features, RegionFeatures):  # the cells are most of an entry, and are not needed
            return RegionFeatures(features.cells[:, :0], features.pooled.float(), features.regions.float())
        assert isinstance(features, TokenFeatures)
        return TokenFeatures(features.cells.float(), features.pooled.float(), features.mask)

    def of(self, labels: Sequence[Label]) -> NameStart:
        """Build the module that scores these labels. Its logit is 0 where a label is as likely as not."""
        state, dim = self._folder.state, self.backbone.dim
        if state.encoder != self._cache.folder.name:
            raise InputError(
                f"{self._folder.path} has been opened with another backbone since. Open it again."
            )
        contexts = {label.context: state.context_of(label) for label in labels}
        all_prompts = list(dict.fromkeys(prompt for context in contexts.values() for prompt in context))
        vectors, own_vectors = self._embed(all_prompts), self._embed([label.prompt for label in labels])
        members = {number: set(context) for number, context in contexts.items()}
        in_context = torch.tensor(
            [[prompt in members[label.context] for label in labels] for prompt in all_prompts]
        )
        start: NameStart
        if isinstance(self.backbone, TextEncoder):
            start = TokenStart(len(labels), dim)
            start.added_tokens.copy_(torch.tensor(self.backbone.added_tokens()))
            own_vectors = torch.stack(
                [
                    centre_names(name, vectors[rows])
                    for name, rows in zip(own_vectors, in_context.T, strict=True)
                ]
            )
        else:
            start = FixedRivalsStart(len(labels), dim, len(all_prompts))
            is_other = torch.tensor(
                [[prompt.name != label.name for label in labels] for prompt in all_prompts]
            )
            start.rivals.copy_(vectors)
            start.competes.copy_(in_context & is_other)
        start.texts.copy_(own_vectors / torch.tensor([[label.spread or 1.0] for label in labels]))
        start.centre[:, 0] = torch.tensor([label.shift or 0.0 for label in labels])
        if state.usual:
            start.usual.copy_(torch.tensor(state.usual))
        return start.requires_grad_(False)

    def settle(self, sample: Sample) -> State:
        """Estimate any mean embeddings, spreads and shifts that the state lacks, from a sample of items."""
        while True:
            now = self._folder.state
            labels = list(now.labels.values())
            if all(label.shift is not None for label in labels):
                return now
            if not now.usual:
                start = self.of(labels)
                usual = torch.cat([start.means(features) for features in sample()]).mean(0)
                with self._folder.changing() as state:
                    state.usual = state.usual or usual.double().round(decimals=7).tolist()
            settled = self._fit_scales(labels, sample)
            with self._folder.changing() as state:
                # Another process may have got there first, or changed the label.
                state.labels = {name: settled.get(label, label) for name, label in state.labels.items()}

    def _fit_scales(self, labels: Sequence[Label], sample: Sample) -> dict[Label, Label]:
        """Map each label that has no spread and shift yet to a copy that has them.

        All the labels are scored, since the threshold at which a new one is as likely as not is common to
        them.
        """
        start = self.of([_with_scale(label, None, None) for label in labels])
        scores = torch.cat([start(features) for features in sample()])
        spread, mean = torch.ones(len(labels)), torch.zeros(len(labels))
        if isinstance(start, TokenStart):
            spread = spread_of(scores)
            mean = (scores / spread).mean(0)
        shift = mean + positive_threshold((scores / spread - mean).numpy(), self.settings, _USUAL_SHARE)
        return {
            label: _with_scale(label, float(spread[at]), float(shift[at]))
            for at, label in enumerate(labels)
            if label.shift is None
        }

    def _embed(self, prompts: Sequence[Prompt]) -> Tensor:
        if missing := [prompt for prompt in prompts if prompt not in self._vectors]:
            if (names := embed_prompts(self._full_model, missing, cached_tensor)) is None:
                raise _cannot_match_names_error(self.settings)
            self._vectors |= zip(missing, names.texts, strict=True)
        return torch.stack([self._vectors[prompt] for prompt in prompts])


def _with_scale(label: Label, spread: float | None, shift: float | None) -> Label:
    return label.model_copy(update={"spread": spread, "shift": shift})


def _cannot_match_names_error(settings: Settings) -> InputError:
    return InputError(
        f"The backbone {settings.backbone!r} cannot match images with names, as a SigLIP with its tokenizer "
        f"can. Pass --backbone {resolve({}).backbone}."
    )
