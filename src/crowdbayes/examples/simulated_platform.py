"""Stands in for a platform: sends an export's answers to a running campaign, but none for a subject that has retired.

python -m crowdbayes.examples.simulated_platform EXPORT ADDRESS
"""

import os
import sys
import time

import httpx

import crowdbayes as cb

BATCH, PAUSE = 50, 0.1  # answers, and seconds


def main(export: str, address: str) -> None:
    answers, last, sent = cb.read_answers(export)[["task", "worker", "label"]], 0, 0
    closed: set[object] = set()
    headers, patient = {"authorization": f"Bearer {os.environ['CROWDBAYES_TOKEN']}"}, httpx.HTTPTransport(retries=6)
    with httpx.Client(base_url=address, headers=headers, transport=patient, timeout=60) as service:
        service.post("/api/tasks", json=list(answers["task"].unique())).raise_for_status()
        for start in range(0, len(answers), BATCH):
            wanted = answers[start : start + BATCH].query("task not in @closed")
            service.post("/api/answers", json=wanted.to_dict("records")).raise_for_status()
            sent += len(wanted)
            for event in service.get("/api/events", params={"after": last}).raise_for_status().json():
                closed, last = (
                    closed - {event["task"]} if event["status"] == "open" else closed | {event["task"]},
                    event["id"],
                )
            time.sleep(PAUSE)
    print(f"sent {sent:,} of the {len(answers):,} answers")


if __name__ == "__main__":
    main(*sys.argv[1:])
