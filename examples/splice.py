"""Find splice sites in raw DNA sequences of one length, such as UCI's splice junctions."""

from labelled_text import read_argument
from sklearn.model_selection import GridSearchCV, train_test_split

from fastsvm import SVC
from fastsvm.kernels import Mismatch, Spectrum, WeightedDegree, normalize

sequences, labels = read_argument(__doc__)
X, X_test, y, y_test = train_test_split(sequences, labels, stratify=labels, random_state=0)

# These two see which motifs a sequence holds, but not where.
for kernel in Spectrum(k=5), Mismatch(k=5, m=1):
    model = SVC(kernel=normalize(kernel), C=10).fit(X, y)
    print(f"accuracy {model.score(X_test, y_test):.4f} with {model.kernel_}")

# A splice site is a motif at a fixed place, which is what the weighted-degree kernel compares.
grid = {"kernel__kernel__degree": [1, 3, 6], "C": [1, 10]}
search = GridSearchCV(SVC(kernel=normalize(WeightedDegree())), grid, error_score="raise").fit(X, y)
print(f"accuracy {search.score(X_test, y_test):.4f} with {search.best_estimator_.kernel_}")
print(search.best_estimator_.certificate_)
