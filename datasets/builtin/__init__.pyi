from . import drugood, ki_standin, mnist, molhiv, motifs, sst2, sst2_rebuild

__all__ = ["drugood", "ki_standin", "mnist", "molhiv", "motifs", "sst2", "sst2_rebuild"]
