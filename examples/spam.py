"""Detect spam in raw messages, such as the SMS Spam Collection's, by their words and letters."""

from labelled_text import FOLDS, read_argument
from sklearn.model_selection import StratifiedKFold, cross_val_score

from fastsvm import SVC
from fastsvm.kernels import Spectrum, TfidfCosine, normalize

messages, labels = read_argument(__doc__)
folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)

# Each fold learns its own vocabulary and idf, so held-out messages stay unseen.
words, letters = TfidfCosine(), normalize(Spectrum(k=3))
for kernel in words, letters, words + letters:
    scores = cross_val_score(
        SVC(kernel=kernel, C=10), messages, labels, cv=folds, error_score="raise"
    )
    print(f"accuracy {scores.mean():.4f} with {kernel}")
