-- Works nvim-dap as a person would. Arguments: its folder, the manual's snippet, the port, the token.
-- Each line of input is a JSON list of a verb and its arguments, and gets one line of JSON.
vim.opt.runtimepath:prepend(arg[1])
dofile(arg[2])
local dap, events, shown = require("dap"), {}, nil

local function wait(condition)
  assert(vim.wait(50000, condition, 10), "timed out after " .. vim.inspect(events))
end

local function answer_to(command, act)
  local answer
  dap.listeners.before[command].test = function(_, err, body)
    answer = err and { refused = tostring(err) } or { body = body or vim.NIL }
  end
  act()
  wait(function() return answer end)
  return answer
end

for _, name in ipairs({ "stopped", "continued", "output", "exited", "terminated" }) do
  dap.listeners.before["event_" .. name].test = function(_, body)
    table.insert(events, { event = name, body = body })
  end
end

-- nvim-dap links its items to their parents, which JSON cannot hold.
local function plain(items)
  return vim.tbl_map(function(each)
    return { id = each.id, name = each.name, value = each.value, variablesReference = each.variablesReference }
  end, items)
end

local verbs = {}

function verbs.attach()
  return answer_to("attach", function() vim.cmd.Haltpoint(arg[3], arg[4]) end)
end

function verbs.stop()
  local session, frame
  wait(function()
    session = dap.session()
    frame = session and session.stopped_thread_id and session.current_frame
    return frame and frame ~= shown and frame.scopes and frame.scopes[1].variables
  end)
  shown = frame
  return {
    file = vim.api.nvim_buf_get_name(0),
    line = vim.fn.line("."),
    thread = session.stopped_thread_id,
    frames = plain(session.threads[session.stopped_thread_id].frames),
    scope = frame.scopes[1].variablesReference,
    locals = plain(frame.scopes[1].variables),
  }
end

function verbs.step() return answer_to("next", dap.step_over) end

function verbs.resume() return answer_to("continue", dap.continue) end

function verbs.breakpoint(file, line)
  vim.cmd.edit(vim.fn.fnameescape(file))
  vim.fn.cursor(line, 1)
  return answer_to("setBreakpoints", dap.toggle_breakpoint)
end

function verbs.request(command, arguments)
  return answer_to(command, function() dap.session():request(command, arguments, function() end) end)
end

function verbs.events(last)
  wait(function()
    return not last or vim.iter(events):any(function(each) return each.event == last end)
  end)
  return events
end

for line in io.lines() do
  vim.wait(20) -- Handles what came while this was reading.
  local order = vim.json.decode(line)
  io.stdout:write(vim.json.encode(verbs[order[1]](unpack(order, 2))), "\n")
  io.stdout:flush()
end
