import json

import pytest

from driving import COMMAND
from editing import need_neovim, neovim


@pytest.fixture(autouse=True)
def _neovim():
    need_neovim()


def test_it_shows_a_diagnostic_and_clears_it_after_an_edit(project):
    project.write("é a/main.pipe", "task Load {}\npipeline Main { use Laod }")
    script = f"""
        vim.g.pipec_path = [[{COMMAND}]]
        vim.cmd("edit é a/main.pipe")
        assert(vim.wait(60000, function() return #vim.diagnostic.get(0) > 0 end), "no diagnostic came")
        io.stdout:write(vim.json.encode(vim.diagnostic.get(0)))
        vim.cmd("%substitute/Laod/Load/")
        assert(vim.wait(60000, function() return #vim.diagnostic.get(0) == 0 end), "the diagnostic stayed")
    """
    [found] = json.loads(neovim(project.path, script))

    assert (found["code"], found["lnum"], found["col"], found["end_col"]) == ("T0002", 1, 20, 24)


def test_without_pipec_it_says_so_and_still_knows_the_language(project):
    script = """
        vim.g.pipec_path = "no-pipec-here"
        vim.notify = function(message) io.stdout:write(message, "\\n") end
        vim.cmd("edit main.pipe")
        io.stdout:write(vim.bo.filetype, " ", vim.b.current_syntax, " ", vim.bo.commentstring)
    """
    message, settings = neovim(project.path, script).splitlines()

    assert '"no-pipec-here" was not found. Install pipec, or set vim.g.pipec_path' in message
    assert settings == "pipe pipe // %s"


def test_a_rename_keeps_a_template_that_has_unsaved_edits(project):
    project.write("main.pipe", 'task Letter(name: Text) -> Text { template from "letter.j2" }\npipeline P { use X }')
    project.write("letter.j2", "Dear {{ name }}\n")
    script = f"""
        vim.g.pipec_path = [[{COMMAND}]]
        vim.cmd("edit main.pipe")
        assert(vim.wait(60000, function() return #vim.diagnostic.get(0) > 0 end), "no diagnostic came")
        vim.cmd("edit letter.j2")
        local letter = vim.api.nvim_get_current_buf()
        vim.api.nvim_buf_set_lines(letter, 0, 0, true, {{ "Dear customer" }})
        vim.cmd("buffer main.pipe")
        vim.api.nvim_win_set_cursor(0, {{ 1, 13 }})
        vim.lsp.buf.rename("who")
        assert(vim.wait(60000, function() return vim.bo.modified end), "nothing was renamed")
        io.stdout:write(table.concat(vim.api.nvim_buf_get_lines(letter, 0, -1, true), "|"))
    """
    assert neovim(project.path, script) == "Dear customer|Dear {{ who }}"
