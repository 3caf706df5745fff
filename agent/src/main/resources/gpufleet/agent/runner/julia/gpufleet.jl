# Loaded before a test script. ParallelTestRunner takes arguments as prefixes, and a script drops its own filter when it
# gets any, or --list. So this chooses entries by their exact names in the file beside it, and lets the script filter too.
push!(Base.package_callbacks, function (package)
    package.name == "ParallelTestRunner" || return
    runner = Base.root_module(package)
    Base.invokelatest(isdefined, runner, :ParsedArgs) || return
    file = joinpath(@__DIR__, "gpufleet-entries")
    wanted = isfile(file) ? Set(readlines(file)) : nothing
    Core.eval(runner, quote
        function filter_tests!(testsuite, args::ParsedArgs)
            prefixes, wanted = args.positionals, $wanted
            filter!(testsuite) do (name, _)
                (isempty(prefixes) || any(p -> startswith(name, p), prefixes)) && (wanted === nothing || name in wanted)
            end
            return isempty(prefixes)
        end
    end)
    wanted === nothing || return
    println("gpufleet: entries can be chosen by name")
    # The real function lists too, but takes seconds to compile.
    Core.eval(runner, quote
        function runtests(::Module, args::ParsedArgs; testsuite = find_tests(pwd()), options...)
            filter_tests!(testsuite, args)
            println("Available tests:")
            foreach(name -> println(" - ", name), keys(testsuite))
            exit()
        end
    end)
end)
