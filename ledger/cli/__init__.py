"""The `kledger` command."""

from ledger.cli.shell import Commands

# Each command's module, which is loaded only when that command runs.
main = Commands(
    "kledger",
    "Store GPU kernel timings by digest, rerun them, and check the result offline.",
    {
        "ledger.cli.demo": ["demo"],
        "ledger.cli.operate": ["init", "admit", "fsck", "reindex", "move"],
        "ledger.cli.serve": ["serve", "tokens"],
        "ledger.cli.records": ["digest", "add", "import"],
        "ledger.cli.export": ["export"],
        "ledger.cli.show": ["show", "problems"],
        "ledger.cli.find": ["search", "compare"],
        "ledger.cli.cite": ["cite"],
        "ledger.cli.vendor": ["vendor"],
        "ledger.cli.reproduce": ["reproduce"],
        "ledger.cli.notes": ["note", "report", "withdraw"],
        "ledger.cli.reruns": ["submit", "rerun", "jobs"],
        "ledger.cli.corrections": ["retract", "supersede", "moderate", "amend"],
        "ledger.cli.proofs": ["trust", "proof"],
        "ledger.cli.verify": ["verify", "unpack"],
        "ledger.cli.audit": ["audit", "mirror", "export-site", "recover"],
        "ledger.cli.attestors": ["attestors"],
        "ledger.cli.keys": ["keys"],
        "ledger.cli.witnesses": ["witness", "witnesses"],
    },
)
