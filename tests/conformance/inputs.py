"""Text on which ports of a tokenizer usually go wrong."""

from compress.data.samples import own_sentences

LONG = " ".join(own_sentences()[:9])
TEXTS = [
    "The parcel arrived late, and it wasn't what I'd ordered!",
    "",
    " ",
    "a",
    "Dvořák's naïve café in São Paulo: ÉCOLE, Straße, İstanbul",
    "cafe\u0301 a\u0323\u0302 Vie\u0323\u0302t \u0301alone",
    "ΟΔΟΣ οδός Москва́ ЁЛКА",
    "good 😀 film👍🏽 👨\u200d👩\u200d👧 🇯🇵 ❤\ufe0f end",
    "東京は日本の首都です。𠮷野家で食べた",
    "北京欢迎你,Beijing 2008年",
    "한국어 문장 \u1112\u1161\u11ab",
    "ภาษาไทยง่าย हिन्दी भाषा مرحبا بالعالم",
    "  two  spaces   and\ta tab\r\nthen a line\n\n",
    "no\u00a0break\u2009thin\u3000wide\u200bzero\ufeffmark\u0085next\u2028line",
    "soft\u00adhyphen bell\u0007 unit\u001fseparator lost\ufffd private\ue000",
    "ﬁne ½ ｆｕｌｌ ｶﾞｷﾞ x² ™ … Ⅻ",
    "$3.50+tax (50%) a_b@c.example “quoted” — ``old'' 1,234 ٣٤",
    "[SEP] inside</s> and <s> [UNK]<unk> ▁mark ##ing",
    "constructor __proto__ toString",
    "x" * 120,
    LONG,
    "😀 東京 café " * 30,
]
PAIRS = [
    ("What arrived late?", TEXTS[0]),
    ("Où est le café?", f"😀😀 {TEXTS[4]}"),
    ("首都は?", TEXTS[8]),
    (" spaces ", TEXTS[12]),
    ("", "no first text"),
    ("no second text", ""),
    ("", ""),
    ("What is long?", LONG),
    (LONG, "a short second text"),
    (LONG, TEXTS[-1]),
    (TEXTS[-1], TEXTS[-1]),
]
