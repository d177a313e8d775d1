from tests.fuzz.fixtures import campaign, library, seeds

__all__ = ["campaign", "library", "seeds"]
