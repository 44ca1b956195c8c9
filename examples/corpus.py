"""A corpus of embeddings that is queried, filtered, grown and de-duplicated where it lies.

usage: corpus.py [VECTORS.npy]      without a file, the vectors are made up
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gcompute


def made_up_vectors() -> NDArray[Any]:
    """Fifty topics. One row in a hundred is nearly a copy of the row before it."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(50, 384))[rng.integers(50, size=20_000)] + rng.normal(
        size=(20_000, 384)
    )
    rows[1::100] = rows[::100] + rng.normal(0, 0.05, (200, 384))
    return rows.astype(np.float32)


def main() -> None:
    vectors = np.load(sys.argv[1]) if sys.argv[1:] else made_up_vectors()
    query, old, new = vectors[:1], vectors[:-1000], vectors[-1000:]
    with gcompute.connect() as client:
        corpus = client.put("corpus", old, temporary=True)  # or keep=True, to outlast the daemon

        def show(title: str, query: NDArray[Any], **filters: Any) -> None:
            found = client.knn(query, corpus, 3, metric="cosine", **filters)
            print(f"{title}: rows {found.index[0]} at {found.distance[0].round(3)}")

        show("Nearest to row 0", query)  # which also prepares the corpus for the next search
        show("Among the even rows", query, mask=np.arange(len(old)) % 2 == 0)

        corpus = client.append(corpus, new)
        show(f"Nearest to the last of now {corpus.shape[0]} rows", new[-1:])

        # A row is a duplicate if an earlier one is within the radius.
        pairs = client.radius(corpus, corpus, 0.02, metric="cosine", exclude_self=True)
        owners = np.repeat(np.arange(corpus.shape[0]), np.diff(pairs.offsets))
        duplicates = np.unique(owners[pairs.index < owners])
        print(f"{len(duplicates)} rows are duplicates")

        # Rows are deleted by listing them, so the others keep their numbers.
        deleted = client.put("deleted", duplicates, temporary=True)
        show("Without those", query, exclude=deleted)
        client.append(deleted, np.array([0]))
        show("And without row 0", query, exclude=deleted)


if __name__ == "__main__":
    main()
