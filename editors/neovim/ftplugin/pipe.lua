if vim.b.did_ftplugin then
  return
end
vim.b.did_ftplugin = 1

vim.bo.commentstring = "// %s"
vim.bo.comments = ":///,://"
vim.bo.expandtab = true
vim.bo.shiftwidth = 4
vim.bo.softtabstop = -1
vim.b.undo_ftplugin = "setlocal commentstring< comments< expandtab< shiftwidth< softtabstop<"

-- Previews and buffers without a name are not files that the server could check.
local file = vim.api.nvim_buf_get_name(0)
if vim.bo.buftype ~= "" or file == "" then
  return
end

local program = vim.fs and vim.fs.normalize(vim.g.pipec_path or "pipec")
if not vim.lsp.start then
  vim.notify_once("The pipec language server needs Neovim 0.8 or newer.", vim.log.levels.WARN)
elseif vim.fn.executable(program) == 0 then
  local message = 'The pipec language server did not start: "%s" was not found. Install pipec, or set vim.g.pipec_path.'
  vim.notify_once(message:format(program), vim.log.levels.WARN)
else
  local folder = vim.fs.dirname(file)
  local marker = vim.fs.find({ "pyproject.toml", ".git" }, { path = folder, upward = true })[1]
  vim.lsp.start({ name = "pipec", cmd = { program, "lsp" }, root_dir = marker and vim.fs.dirname(marker) or folder })
  require("pipec.unsaved").follow()
end
