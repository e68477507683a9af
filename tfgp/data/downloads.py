"""Public files, fetched from pinned addresses and checked against their hashes."""

import os
from dataclasses import dataclass
from pathlib import Path

from tfgp.errors import InputError

_GITHUB = "https://raw.githubusercontent.com"
_GPSAMP = f"{_GITHUB}/lawrennd/gpsamp/886454a08fc2977bdbda523416b6c35939c34707/datasets"
_GPSIM = f"{_GITHUB}/SheffieldML/gpsim/d7aeb454d26f0e8107d738771bbdc6e23f5ae148/data"
_GSE100099 = f"{_GITHUB}/jul-shigaeva/p53-rnaseq/4e04e52b9c91ce1bef26b3ad62aaf2a88377105e/data"
_GSE49831 = (
    f"{_GITHUB}/TFactivity/TFA/48686a2e2b064bd34085299fb4d19a891a16dd54"
    "/simulation%20data/raw%20code/p53%20target%20half-lives"
)
_ANNOTABLES = f"{_GITHUB}/stephenturner/annotables/d2e86c7e2ca024d332e0b77db208ae685f59a527/data"


class DownloadError(InputError):
    """A public file is neither on this computer nor within reach."""


@dataclass(frozen=True)
class PublicFile:
    folder_url: str
    name: str
    sha256: str

    def fetch(self) -> Path:
        """The copy in the folder that TFGP_DATA names, or else a download, which is cached."""
        import pooch

        folder = os.environ.get("TFGP_DATA")
        if folder and (local := Path(folder).expanduser() / self.name).is_file():
            if pooch.file_hash(str(local)) != self.sha256:
                raise InputError(
                    f"{local} is not the published file: its SHA-256 differs. Replace or remove it."
                )
            return local
        url = f"{self.folder_url}/{self.name}"
        try:
            return Path(pooch.retrieve(url, f"sha256:{self.sha256}", self.name, pooch.os_cache("tfgp")))
        except OSError as error:
            raise DownloadError(
                f"Cannot download {url} ({type(error).__name__}). Check the network, or put the file in a"
                " folder and set TFGP_DATA to that folder."
            ) from error
        except ValueError as error:
            raise InputError(
                f"The download of {url} is not the published file: its SHA-256 differs. Try again, or put the"
                " right file in a folder and set TFGP_DATA to that folder."
            ) from error


P53 = PublicFile(
    _GPSAMP, "Barencodata.mat", "4af8e3543ec7bbf57952f5bcc46ccbdea8d7055b0b1bbe1adfdbdfaa7ecc73d9"
)
LEXA = PublicFile(
    _GPSAMP, "ecoliNormalisedData.mat", "4086e343897d7dfefbc9906395772ef116f3606bac1efead6ddcd63e8d73253f"
)
P53_FIFTY_GENES = PublicFile(
    _GPSAMP, "dataBarenco50Genes.mat", "a758f4e789655d848a6bd93cdfbd5696d22ff828429135e49a58406738557713"
)
MEF2 = PublicFile(_GPSIM, "mef2Data.mat", "b3a68c3ee024d77a7fbd79990881517b6d2dc090be507a4dec194f7383dd93e1")
MCF7_COUNTS = PublicFile(
    _GSE100099,
    "GSE100099_raw_counts_GRch38.p13_NCBI.tsv.gz",
    "70c961573d1b50bfbbb8814baa5eb9f43b46d47761f87147b73d9c0e1bbabdf5",
)
MCF7_TITLES = PublicFile(
    _GSE100099,
    "GSE100099_series_matrix.txt.gz",
    "e627ece130457f1f12ffe5e1b4da2f53047160a56d237b3f124d8b1b7f9d1355",
)
MCF7_HALF_LIVES = PublicFile(
    _GSE49831,
    "GSE49831_MCF7_halflives.txt",
    "b35c52462b9c5e5e419511fd61f570c08139fcf8583db1b098f85f47a235cef5",
)
GENE_SYMBOLS = PublicFile(
    _ANNOTABLES, "grch38.rda", "3bc604e67fb1ae4fd51c47612c7dc38f936dd889905724803290e5ff39634c45"
)
