package integration

import "testing"

func TestMCPRollsBackToACheckpoint(t *testing.T) {
	t.Parallel()
	c := newHome(t, "base").startMCP("--image", "base")
	id := c.session()
	run := func(command string) toolReply {
		return c.must("run_command", fields{"session_id": id, "command": command})
	}
	named := func(name string) fields { return fields{"session_id": id, "name": name} }
	c.refuses("rollback", named(""), "the tool checkpoint saves")

	p := c.process(id, "cat")
	run("echo one >a")
	c.must("checkpoint", named("good"))
	run("echo two >a; touch b")
	latest := c.must("checkpoint", named("")).at("name")
	p.expectPrints("undisturbed\n", fields{"input": "undisturbed\n"})
	run("rm a b")

	if back := c.must("rollback", named("")); back.at("name") != latest || latest != "c2" {
		t.Errorf("after checkpoint %v, the rollback says %s", latest, back.raw)
	}
	run("cat a; ls").expect(t, want{"stdout": "two\na\nb\n", "state_lost": true})
	p.read(nil).expect(t, want{"status": "cancelled", "reason": "rolled_back", "running": false})
	p.stop()
	c.must("rollback", named("good"))
	run("cat a; ls").expect(t, want{"stdout": "one\na\n"})

	c.refuses("rollback", named("god"), "the latest last: good, c2")
	c.refuses("checkpoint", named("good"), `"remove"`)
	c.refuses("checkpoint", named("../up"), "no name for a checkpoint")
	c.refuses("checkpoint", fields{"session_id": id, "remove": []string{"absent"}}, `no checkpoint "absent"`)
	run("echo three >a")
	c.must("checkpoint", fields{"session_id": id, "name": "good", "remove": []string{"good"}})
	run("rm a")
	c.must("rollback", named("good"))
	run("cat a").expect(t, want{"stdout": "three\n"})
}

func TestMCPModelCanMakeRoomForACheckpoint(t *testing.T) {
	t.Parallel()
	c := newHome(t, "base").startMCP("--image", "base", "--disk", "32m", "--collect", "")
	id := c.session()
	var taken []any
	for range 10 {
		c.must("run_command", fields{"session_id": id, "command": "head -c 16M /dev/urandom >big"})
		reply := c.call("checkpoint", fields{"session_id": id})
		if reply.IsError {
			break
		}
		taken = append(taken, reply.at("name"))
	}
	c.refuses("checkpoint", fields{"session_id": id}, `its disk: give the latest ones in "remove"`)
	c.must("checkpoint", fields{"session_id": id, "remove": taken[len(taken)-1:]})
}
