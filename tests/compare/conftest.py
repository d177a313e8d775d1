from tests.campaign.fixtures import campaign, library, seeds

__all__ = ["campaign", "library", "seeds"]
