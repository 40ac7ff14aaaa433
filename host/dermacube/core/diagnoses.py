"""The diagnoses that the networks tell apart, in the order of their outputs."""

DIAGNOSES = {
    "mel": "Melanoma",
    "nv": "Naevus",
    "bkl": "Benign keratosis",
    "bcc": "Basal cell carcinoma",
    "akiec": "Actinic keratosis or intraepithelial carcinoma",
    "vasc": "Vascular lesion",
    "df": "Dermatofibroma",
}
MELANOMA = "mel"
CARCINOMAS = ("bcc", "akiec")
