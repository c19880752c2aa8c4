-- For wrk: posts the lines of a file in turn, each a path and a body. The arguments are its name; the time of the last
-- request, or 0; the mean pause between requests in milliseconds; and 1 if each request is to have a number of its own
-- in place of NUMBER____.

function init(arguments)
    local requests, turn = {}, 0
    for line in io.lines(arguments[1]) do
        wrk.method, wrk.path, wrk.body = "POST", line:match("^(%S+) (.*)$")
        table.insert(requests, wrk.format())
    end
    if #requests > 1 then
        request = function()
            turn = turn % #requests + 1
            return requests[turn]
        end
    end
    local deadline, pause = tonumber(arguments[2]), tonumber(arguments[3])
    if deadline > 0 then
        local an_hour = 3600 * 1000
        delay = function() return os.time() < deadline and 0 or an_hour end
    elseif pause > 0 then
        delay = function() return math.random(0, 2 * pause) end
    end
    if arguments[4] == "1" then
        local before, after = wrk.format():match("^(.*)NUMBER____(.*)$")
        local number = os.time() % 1000 * 10000000
        request = function()
            number = number + 1
            return before .. string.format("%010.0f", number) .. after
        end
    end
end

function done(summary, latency)
    local errors = summary.errors
    print(string.format(
        '{"answered": %d, "refused": %d, "failed": %d, "median_us": %d, "p99_us": %d}',
        summary.requests,
        errors.status,
        errors.connect + errors.read + errors.write + errors.timeout,
        latency:percentile(50),
        latency:percentile(99)
    ))
end
