import argparse
import sys


def run(arguments: list[str]) -> None:
    # Plain arguments, since Hydra's grammar would turn the id 007 into 7.
    parser = argparse.ArgumentParser(
        prog="sessgnn recommend",
        description="Prints the likeliest next items, best first: id, tab, score.",
    )
    parser.add_argument("model", help="a saved model, such as RUN/model")
    parser.add_argument("items", nargs="*", help="the session's clicks, oldest first")
    parser.add_argument("-k", type=int, default=20, help="how many items to list (default: 20)")
    options = parser.parse_intermixed_args(arguments)

    from sessgnn.recommender import Recommender

    top = Recommender.load(options.model).recommend(options.items, options.k)
    if top.unknown:
        print(
            f"Left out, as the model has never seen them: {', '.join(top.unknown)}", file=sys.stderr
        )
    if top.fallback:
        print(
            "No known click, so these are the most popular items and their clicks.", file=sys.stderr
        )
    for item, score in zip(top.items, top.scores, strict=True):
        print(f"{item}\t{score:.4f}")
