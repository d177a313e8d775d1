"""What `--help` shows at the end of each command."""

_EXAMPLES = {
    "mutate": [
        "neuri-mutate corpus/ --time 8h",
        "neuri-mutate --target torch.inductor --target tf.xla --jobs 4",
        "neuri-mutate --config nightly.toml --fail-on-finding",
    ],
    "triage": ["neuri triage neuri-out --fail-on-finding"],
    "status": ["neuri status neuri-out"],
    "findings": [
        "neuri findings neuri-out --new --rank high",
        "neuri findings neuri-out 3f2a9c81d0",
        "neuri findings neuri-out --junit neuri.xml --markdown summary.md",
    ],
    "mark": ["neuri mark neuri-out 3f2a9c81d0 filed --url https://example.org/issues/1"],
    "recheck": ["neuri recheck neuri-out --python nightly/bin/python"],
    "report": ["neuri report neuri-out -o report.html"],
    "export": ["neuri export neuri-out -o scripts/"],
    "cmin": ["neuri cmin neuri-out other-out -o small/"],
    "generate": ["neuri generate torch --count 100 --nodes 5 -o graphs/"],
    "check": ["neuri check model.py --target torch.inductor --backward"],
    "reduce": ["neuri reduce case.graph --target tf.xla"],
    "cover": ["neuri cover neuri-out", "neuri cover --library torch -- python train.py"],
    "compare": [
        "neuri compare guided blind opinfo nnsmith --time 10m",
        "neuri compare guided --command 'mine=python fuzz.py --seed {seed}'",
    ],
    "import": ["neuri import model.py -o seeds/", "neuri import model.keras -o seeds/"],
    "patterns": ["neuri patterns torch -o seeds/"],
    "infer": ["neuri infer torch -o rules/ --jobs 8"],
    "rules": ["neuri rules torch conv2d"],
    "doctor": ["neuri doctor", "neuri doctor torch"],
}


def epilog(*commands: str) -> str:
    # A blank line is the only break that Typer keeps.
    return "\n\n".join(["Examples:", *(line for name in commands for line in _EXAMPLES[name])])
