from . import cora, drugood, good, ki_standin, mnist, molhiv, motifs, sst2, sst2_rebuild, twitch

__all__ = ["cora", "drugood", "good", "ki_standin", "mnist", "molhiv", "motifs", "sst2", "sst2_rebuild", "twitch"]
