from . import drugood, good, ki_standin, mnist, molhiv, motifs, sst2, sst2_rebuild

__all__ = ["drugood", "good", "ki_standin", "mnist", "molhiv", "motifs", "sst2", "sst2_rebuild"]
