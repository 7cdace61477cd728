import signal


def test_a_child_that_a_step_forks_is_ended_by_sigterm(project):
    run = project.run('''
        task Fork -> Int {
            python """
                import os, signal, time
                if not (child := os.fork()):
                    time.sleep(5)
                    os._exit(0)
                os.kill(child, signal.SIGTERM)
                return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            """
        }
        pipeline Main -> Int { use Fork -> output }
    ''')
    assert run.outputs == {"value": -signal.SIGTERM}
