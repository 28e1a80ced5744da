"""Quick stand-ins for the programs that a study runs. Each result follows from all that the program read.

Files in the folder $STAND_IN steer them: a command that holds the text of `fail` fails, and one that holds
the text of `hold` stops halfway for as long as that file is there. One that holds the text of `warn` warns.
`calls` lists what ran.
"""

import json
import os
import sys
import time
import zlib

CONTROL = os.environ["STAND_IN"]
WORDS = [os.path.basename(sys.argv[0]), *sys.argv[1:]]
EPOCHS = 3


def option(name, default=None):
    return WORDS[WORDS.index(name) + 1] if name in WORDS else default


def read(path):
    with open(path, encoding="utf-8", newline="") as stream:
        return stream.read()


def write(path, text):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(f"{path}.tmp", "w", encoding="utf-8", newline="") as stream:
        stream.write(text)
    os.replace(f"{path}.tmp", path)


def digest(*parts):
    return zlib.crc32(repr(parts).encode())


def note(event):
    entry = {"event": event, "words": WORDS, "pid": os.getpid()}
    entry["environment"] = {key: os.environ.get(key) for key in ("OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES")}
    with open(f"{CONTROL}/calls", "a") as calls:
        calls.write(json.dumps(entry) + "\n")


def is_named_in(name):
    try:
        return all(part in " ".join(WORDS) for part in read(f"{CONTROL}/{name}").split("&"))
    except FileNotFoundError:
        return False


def warn():
    with open(os.environ["MMT_WARNING_FILE"], "a") as file:
        print(json.dumps({"message": f"Odd {WORDS[1] if WORDS[0] == 'mmt' else WORDS[0]}."}), file=file)


def halfway():
    sys.stdout.flush()
    if is_named_in("warn"):
        warn()
    if is_named_in("fail"):
        sys.exit("The stand-in was told to fail.")
    if is_named_in("hold"):
        note("holding")
        while is_named_in("hold"):
            time.sleep(0.02)


def preprocess():
    source, target, folder = option("--source-lang"), option("--target-lang"), option("--destdir")
    for language in (source, target):
        if os.path.exists(f"{folder}/dict.{language}.txt"):
            sys.exit("FileExistsError")
        write(f"{folder}/dict.{language}.txt", f"{language} {option('--nwordssrc')}\n")
        halfway()
        for split in ("train", "valid", "test"):
            if prefix := option(f"--{split}pref"):
                write(f"{folder}/{split}.{source}-{target}.{language}.bin", read(f"{prefix}.{language}"))
                write(f"{folder}/{split}.{source}-{target}.{language}.idx", "")
    write(f"{folder}/pair", f"{source}-{target}")


def embeddings():
    halfway()
    content = read(option("--corpus") or option("--vectors"))
    settings = [option(name) for name in ("--method", "--debias", "--norm")]
    for name in ("--output", "--report", "--save-model"):
        if name in WORDS:
            write(option(name), f"{digest(content, settings)}\n")


def train():
    folder = option("--save-dir")
    vectors = [
        read(option(name)) for name in ("--encoder-embed-path", "--decoder-embed-path") if name in WORDS
    ]
    last = f"{folder}/checkpoint_last.pt"
    history = json.loads(read(last)) if os.path.exists(last) else []
    while len(history) < EPOCHS:
        epoch = len(history) + 1
        note(f"epoch {epoch}")
        state = digest(history, vectors, option("--arch"), option("--seed"))
        history.append(
            {"epoch": epoch, "loss": 9 / epoch, "nll_loss": 8 / epoch, "bleu": 10 * epoch + state % 999 / 200}
        )
        write(f"{folder}/checkpoint_best.pt", json.dumps({"state": state, "errors": 5 if vectors else 3}))
        write(last, json.dumps(history))
        write(
            f"{folder}/history.json",
            json.dumps({"format_version": 1, "metric": "bleu", "validations": history}),
        )
        if epoch == 2:
            halfway()


def generate():
    """The reference, with one word in so many wrong: in three for random embeddings, else in five."""
    model, pair = json.loads(read(option("--path"))), read(f"{WORDS[1]}/pair")
    for number, line in enumerate(read(f"{WORDS[1]}/test.{pair}.{pair.split('-')[1]}.bin").split("\n")[:-1]):
        words = [
            word if digest(model["state"], number, place) // 7 % model["errors"] else "falsch"
            for place, word in enumerate(line.split())
        ]
        print(f"H-{number}\t-1.0\t{' '.join(words)}")
        if number == 0:
            halfway()


def score():
    halfway()
    if os.path.exists(f"{CONTROL}/real-score"):
        os.execv(sys.executable, [sys.executable, "-m", "mmt_plugin", *WORDS[1:]])
    value = digest(read(WORDS[2]), read(option("--reference"))) % 10_000 / 100
    print(json.dumps({"systems": [{"bleu": value, "chrf": value, "meteor": None}]}))


def probe():
    halfway()
    outcomes = {"right": 30.5, "shuffled": 20.25, "none": 10}
    condition = {
        name: {"bleu": bleu, "color_accuracy": 2 * bleu, "color_p_value": 0.03, "p_values": {"bleu": 0.02}}
        for name, bleu in outcomes.items()
    }
    found = {
        "conditions": [condition | {"mask": "none", "hidden_colors": 8}],
        "translates_with_picture": True,
        "uses_picture": True,
    }
    found["retrieval"] = {"recall": {"10": 75.0}, "chance": {"10": 25.0}}
    print(json.dumps(found | {"verdict": "The model <does> use the picture."}))


note("start")
{
    "fairseq-preprocess": preprocess,
    "fairseq-train": train,
    "fairseq-generate": generate,
    "embeddings": embeddings,
    "score": score,
    "probe": probe,
}[WORDS[1] if WORDS[0] == "mmt" else WORDS[0]]()
note("end")
