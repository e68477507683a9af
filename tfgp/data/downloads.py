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
_SEN = f"{_GITHUB}/biomystery/duration_decode_fig_v2/37be90e56f6e4a9c726990c09e0adc114dcc8efc/data"
_LUCARELLI = (
    f"{_GITHUB}/Benchmarking-Initiative/Benchmark-Models-PEtab/4d2085084b289f6215a95475b1ee639fd7d42283"
    "/Benchmark-Models/Lucarelli_CellSystems2018"
)
_COMPARE_RHYTHMS = f"{_GITHUB}/bharathananth/compareRhythms/0188a333229880f29e9832959998ce64efe377a7/data"
_DOROTHEA = f"{_GITHUB}/bioc/dorothea/93c8143210fc72356c6b316b06678f7c52201428/data"


class DownloadError(InputError):
    """A public file is neither on this computer nor within reach."""


def cache_folder() -> Path:
    import pooch

    return Path(pooch.os_cache("tfgp"))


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
            return Path(pooch.retrieve(url, f"sha256:{self.sha256}", self.name, cache_folder()))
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
HUMAN_GENES = PublicFile(
    _ANNOTABLES, "grch38.rda", "3bc604e67fb1ae4fd51c47612c7dc38f936dd889905724803290e5ff39634c45"
)
MOUSE_GENES = PublicFile(
    _ANNOTABLES, "grcm38.rda", "a2a24be672f70829ebf666a531621c201486c29f38fa883403c3c2a0c7d1c746"
)
NFKB_MRNA = PublicFile(
    _SEN, "mRNA.nfkbgene.rpkm.csv", "a4b91c3411a4fd9fe1ca0ec6d4dbe5db6e2dc7e3d87d039cdfb5665eb9f9724d"
)
NFKB_CHROMATIN_RNA = PublicFile(
    _SEN, "caRNA-exon-rpkm.csv", "8cce4c95e1916f701e87aed0c0f6a85ffbfbfd5f17626a335dfd1641d6e7db4a"
)
NFKB_EMSA = PublicFile(
    _SEN, "Final_EMSA_ifnar.csv", "2257cf343a9f398fa584a9abe73239ca2c170a93b6ffc02ee04d10ead9ee86c9"
)
SMAD = PublicFile(
    _LUCARELLI,
    "measurementData_Lucarelli_CellSystems2018.tsv",
    "cf9753d969c930c8054c33fb4c318cadb67862df31050491ae80b2b399ef8134",
)
LIVER = PublicFile(
    _COMPARE_RHYTHMS,
    "high_fat_diet_rnaseq.rda",
    "7eabc413dba1447cc9ddf7484c9b89c21e42bdfd777a35bb072a880fd2e3958b",
)
DOROTHEA_HUMAN = PublicFile(
    _DOROTHEA, "dorothea_hs.rda", "fd7512dd18f0efcf01be210b652472bf750d70da5c91af12dab455919033f9b0"
)
DOROTHEA_MOUSE = PublicFile(
    _DOROTHEA, "dorothea_mm.rda", "1b6ba7e8c887b794ebd7432c12f8eeff783582a3f7460d11c3a440de8f2f60a5"
)
