import json


def test_a_fault_after_a_shards_last_verdict_outlives_the_merge(suite):
    suite.replay("a", "return 1", "1")
    suite.run("--shard", "1/1", "--out", "one").expect(0)
    suite.write("one/report.json", json.dumps(json.loads(suite.read("one/report.json")) | {"faults": ["a late one"]}))
    suite.run("report", "one", "--out", "merged").expect(2, "a late one")
