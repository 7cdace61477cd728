-- Sends the server the unsaved text of files of other types, since any may be a template, a script or a module.
-- A rename would otherwise edit such a buffer at the positions that its file has on disk.
--
-- The client is not attached to them, which would also make pipec their formatter.

local M = {}

-- For each client's id: the version of each address that it was sent.
local sent = {}

local function notify(client, method, params)
  if vim.fn.has("nvim-0.11") == 1 then
    client:notify("textDocument/" .. method, params)
  else
    client.notify("textDocument/" .. method, params)
  end
end

local function is_unsaved(buffer)
  local options = vim.bo[buffer]
  local is_file = options.buftype == "" and vim.api.nvim_buf_get_name(buffer) ~= ""
  return vim.api.nvim_buf_is_loaded(buffer) and is_file and options.modified and options.filetype ~= "pipe"
end

local function update(client)
  local before, now = sent[client.id] or {}, {}
  for _, buffer in ipairs(vim.tbl_filter(is_unsaved, vim.api.nvim_list_bufs())) do
    local uri, version = vim.uri_from_bufnr(buffer), vim.api.nvim_buf_get_changedtick(buffer)
    now[uri] = version
    if before[uri] ~= version then
      local text = table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), "\n") .. "\n"
      if before[uri] then
        notify(client, "didChange", { textDocument = { uri = uri, version = version }, contentChanges = { { text = text } } })
      else
        local language = vim.bo[buffer].filetype
        notify(client, "didOpen", { textDocument = { uri = uri, languageId = language, version = version, text = text } })
      end
    end
  end
  for uri in pairs(before) do
    if not now[uri] then
      notify(client, "didClose", { textDocument = { uri = uri } })
    end
  end
  sent[client.id] = now
end

local function update_all()
  for _, client in ipairs((vim.lsp.get_clients or vim.lsp.get_active_clients)({ name = "pipec" })) do
    if client.initialized then
      update(client)
    end
  end
end

function M.follow()
  local group = vim.api.nvim_create_augroup("pipec_unsaved", {})
  local events = { "LspAttach", "BufEnter", "BufWritePost", "TextChanged", "InsertLeave" }
  vim.api.nvim_create_autocmd(events, { group = group, callback = update_all })
  -- The buffer is still loaded during this event.
  vim.api.nvim_create_autocmd("BufUnload", { group = group, callback = vim.schedule_wrap(update_all) })
end

return M
