"""The section of the model card on ventricular rhythms."""

from collections import Counter
from collections.abc import Sequence

from sklearn.neural_network import MLPClassifier

from patchbeat.train.beats.examples import Examples
from patchbeat.train.network import as_float, core_logits
from patchbeat.train.onnx_export import onnx_probabilities

NAME = "ventricular-rhythm"


def write_card(
    network: MLPClassifier, model: bytes, section: bytes, examples: Examples, keys: Sequence[str]
) -> str:
    """The card's text. Agreement is measured on `examples`."""
    features = examples[0]
    estimator = network.predict(as_float(features))
    agree = (core_logits(section, features).argmax(axis=1) == estimator) & (
        onnx_probabilities(model, as_float(features)).argmax(axis=1) == estimator
    )
    counts = Counter(key.split("/")[0] for key in keys)
    trained_on = ", ".join(f"{count:,} records of `{name}`" for name, count in counts.items())
    shape = "-".join(map(str, (network.n_features_in_, *network.hidden_layer_sizes, network.n_outputs_)))
    return (
        "## Ventricular rhythms\n\n"
        f"Trained on {trained_on}. Tachycardias and fibrillation were also simulated, and those are labelled "
        f"by the simulation.\n\n`{NAME}` ({shape}) says whether a moment is VT, flutter or fibrillation, "
        "another rhythm, or has no beats. scikit-learn, ONNX and the core agree on "
        f"{100 * agree.mean():.2f}% of {len(agree):,} training rows."
    )
