import json
import re
import time


def load_rules():
    time.sleep(0.02)  # stands for a call to a database
    return [re.compile(word) for word in ("error", "warning")]


def handle(line):
    rules = load_rules()
    return any(rule.search(json.loads(line)["text"]) for rule in rules)


def checksum(lines):
    return sum(ord(letter) for _ in range(3000) for line in lines for letter in line)


def main():
    lines = [json.dumps({"text": f"warning {i}"}) for i in range(100)]
    print(sum(map(handle, lines)), checksum(lines))


main()
