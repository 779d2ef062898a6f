"""The symbolizer alone, on real toolchains' output and on damaged copies of it."""

import os
import random
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

import rig
import symbols_rig as sym

LIBC = Path("/lib/x86_64-linux-gnu/libc.so.6")
HOT_NAMES = {"hot", "inlined", "burn_ns"}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return sym.build_c(tmp_path_factory.mktemp("original") / "program", "-g")


@pytest.fixture(scope="module")
def hot(original):
    return sym.functions(original)["hot"]


@pytest.fixture
def program(original, tmp_path):
    (tmp_path / "bin").mkdir()
    return Path(shutil.copy(original, tmp_path / "bin/program"))


@pytest.fixture(scope="module")
def cpp(tmp_path_factory):
    return sym.build_cpp(tmp_path_factory.mktemp("cpp") / "program", "-g")


def assert_agrees_with_llvm(binary, symbol_file=None, reference=None):
    symbol_file = symbol_file or reference or binary
    addresses = sym.seeded_addresses(symbol_file)
    chains, warnings = sym.symbolize(binary, addresses)
    expected = sym.llvm_chains(reference or binary, addresses)
    plain = sym.llvm_chains(reference or binary, addresses, "--functions=short")
    symbols = sym.functions(symbol_file)
    spelling = sym.demangled(
        {f["FunctionName"] for chain in expected for f in chain} | set(symbols)
    )
    assert warnings == []
    assert sum(len(chain) > 1 for chain in chains) > 100
    for address, chain, truth, shorts in zip(addresses, chains, expected, plain, strict=True):
        where = f"at {address:#x}: {chain} against {truth}"
        assert [frame.line for frame in chain] == [frame["Line"] for frame in truth], where
        # Any of a function's aliases is right.
        aliases = {spelling[name] for name in symbols if address in symbols[name]}
        assert chain[0].name in aliases, where
        for frame, true, short in zip(chain[1:], truth[1:], shorts[1:], strict=True):
            if true["FunctionName"].startswith(("_Z", "_R")):
                assert frame.name == spelling[true["FunctionName"]], where
            else:
                # LLVM doesn't qualify a name that has no mangled form.
                assert f"::{frame.name}".endswith(f"::{short['FunctionName']}"), where
            assert frame.first_line == true["StartLine"], where
            if true["StartFileName"]:
                assert Path(frame.file).name == Path(true["StartFileName"]).name, where


def test_libc_with_its_debug_package_agrees_with_llvm():
    assert_agrees_with_llvm(LIBC, symbol_file=sym.build_id_path(Path("/"), LIBC))


def test_gcc_cpp_agrees_with_llvm(cpp):
    assert_agrees_with_llvm(cpp)
    (fill,) = (span for name, span in sym.functions(cpp).items() if "4Grid" in name)
    assert sym.names_at(cpp, fill) == {
        "shapes::Grid<long, 3>::fill",
        "shapes::(anonymous namespace)::Counter::step",
    }


def test_clang_cpp_without_aranges_agrees_with_llvm(tmp_path):
    binary = sym.build_cpp(tmp_path / "program", "-g", compiler="clang++-19")
    assert ".debug_aranges" not in sym.sections(binary)
    assert_agrees_with_llvm(binary)


@pytest.mark.parametrize("flags", [(), ("-Csymbol-mangling-version=v0",)])
def test_rust_agrees_with_llvm(tmp_path, flags):
    assert_agrees_with_llvm(sym.build_rust(tmp_path / "program", "-g", *flags))


def test_dwz_shared_file(cpp, tmp_path):
    first, second = (Path(shutil.copy(cpp, tmp_path / name)) for name in ("first", "second"))
    rig.run("dwz", "-m", "shared", "-M", "shared", first, second, cwd=tmp_path)
    assert ".gnu_debugaltlink" in sym.sections(first)
    assert_agrees_with_llvm(first, reference=cpp)

    (tmp_path / "shared").unlink()
    os.mkfifo(tmp_path / "shared")
    chains, warnings = sym.symbolize(first, sym.functions(cpp)["main"])
    assert {frame.name for chain in chains for frame in chain} == {"main"}
    assert len(warnings) == 1


@pytest.mark.parametrize("compressor", ["objcopy", "lld"])
def test_zstd_sections_are_read(cpp, tmp_path, compressor):
    binary = tmp_path / "program"
    if compressor == "objcopy":
        rig.run("objcopy", "--compress-debug-sections=zstd", cpp, binary)
    else:
        sym.build_cpp(binary, "-g", *sym.use_linker("lld"), "-Wl,--compress-debug-sections=zstd")
    assert "ZSTD" in rig.run("readelf", "-t", binary).stdout
    assert_agrees_with_llvm(binary)

    sym.overwrite(binary, sym.sections(binary)[".debug_info"].offset + 24, b"junk")
    chains, (warning,) = sym.symbolize(binary, sym.functions(binary)["main"])
    assert "damaged" in warning
    assert {frame.name for chain in chains for frame in chain} == {"main"}


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_openmp_regions_stay_apart(tmp_path, compiler):
    region = "\n#pragma omp parallel\nwork(%d);\n"
    source = f"void work(int); namespace a {{ void solve() {{ {region % 1} {region % 2} }} }}"
    rig.run(
        compiler,
        "-O2",
        "-fopenmp",
        "-fPIC",
        "-c",
        "-oa.o",
        "-xc++",
        "-",
        input=source,
        cwd=tmp_path,
    )
    rig.run("gcc", "-shared", "-o", tmp_path / "a.so", tmp_path / "a.o")
    spans = {
        name: span for name, span in sym.functions(tmp_path / "a.so").items() if "solve" in name
    }
    assert len(spans) == 3
    for name, span in spans.items():
        assert sym.names_at(tmp_path / "a.so", span) == {name.replace("_ZN1a5solveEv", "a::solve")}


def test_only_a_haskell_program_has_haskell_names(program):
    rig.run("objcopy", "--strip-debug", "--redefine-sym=hot=Main_zdwgozq_info", program)
    span = sym.functions(program)["Main_zdwgozq_info"]
    assert sym.names_at(program, span) == {"Main_zdwgozq_info"}
    rig.run("objcopy", "--add-symbol=stg_upd_frame_info=0", program)
    assert sym.names_at(program, span) == {"Main.go'"}


@pytest.mark.parametrize("flags", [(), ("-buildmode=pie",)])
def test_stripped_go_agrees_with_its_dwarf(tmp_path, flags):
    sym.assert_go_agrees_with_dwarf(tmp_path, *flags)


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
@pytest.mark.parametrize("flags", [(), ("-fcf-protection", "-Wl,-z,ibtplt", "-Wl,-z,now")])
def test_plt_stubs(tmp_path, linker, flags):
    flags = [flag for flag in flags if linker == "bfd" or "ibtplt" not in flag]
    in_one_piece = ("-fno-reorder-blocks-and-partition", "-fno-partial-inlining")
    binary = sym.build_c(tmp_path / "program", *sym.use_linker(linker), *in_one_piece, *flags)
    listing = rig.run("objdump", "-d", "--disassemble=main", binary).stdout
    calls = [int(target, 16) for target in re.findall(r"call +([0-9a-f]+) ", listing)]
    stubs = {name for name in sym.names_at(binary, calls) if "plt" in name}
    assert stubs == {f"{name}@plt" for name in ("strtod", "printf", "perror", "exit")}


def test_stripped_function_never_takes_a_neighbours_name(program, hot):
    rig.run("strip", "--strip-debug", "-N", "hot", "-N", "before", program)
    spans = sym.functions(program)
    assert sym.names_at(program, spans["after"]) == {"after"}
    assert sym.names_at(program, hot) == {f"[program+{address:#x}]" for address in hot}


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu"])
def test_compressed_sections(program, original, hot, method):
    rig.run("objcopy", f"--compress-debug-sections={method}", program)
    assert sym.symbolize(program, hot) == sym.symbolize(original, hot)


def test_32_bit_binary(tmp_path):
    (tmp_path / "small.c").write_text("int twice(int x)\n{ return 2 * x; }")
    rig.run("gcc", "-m32", "-g", "-shared", "-nostdlib", "-o", "small", "small.c", cwd=tmp_path)
    chains, _ = sym.symbolize(tmp_path / "small", sym.functions(tmp_path / "small")["twice"])
    assert chains[0] == [sym.Frame("twice", str(tmp_path / "small.c"), 1, 2)]


@pytest.mark.parametrize("place", ["bin", "bin/.debug", "usr/lib/debug/bin"])
def test_debuglink_in_the_targets_root(program, hot, tmp_path, place):
    sym.split_debug(program, tmp_path / place / "program.debug", link=True)
    assert sym.names_at(program, hot, tmp_path) >= HOT_NAMES


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_another_builds_debug_file_is_ignored(tmp_path, build_id):
    binary = sym.build_c(tmp_path / "program", "-g", f"-Wl,--build-id={build_id}")
    other = sym.build_c(tmp_path / "other", "-g", "-O1", f"-Wl,--build-id={build_id}")
    start = sym.functions(binary)["hot"].start
    sym.split_debug(binary, tmp_path / "program.debug", link=True)
    assert "hot" in sym.names_at(binary, [start])
    sym.split_debug(other, tmp_path / "program.debug")
    assert sym.names_at(binary, [start]) == {f"[program+{start:#x}]"}


def test_link_is_not_followed_out_of_the_root(program, hot, tmp_path, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "program.debug"
    sym.split_debug(program, outside)
    link = sym.build_id_path(tmp_path, program)
    link.parent.mkdir(parents=True)
    for target in (outside, os.path.relpath(outside, link.parent)):
        link.symlink_to(target)
        assert link.exists()
        assert sym.names_at(program, hot[:1], tmp_path) == {f"[program+{hot.start:#x}]"}
        link.unlink()
    shutil.copy(outside, link)
    assert sym.names_at(program, hot, tmp_path) >= HOT_NAMES


@pytest.mark.parametrize(
    ("section", "field", "value", "names_remain"),
    [
        (".symtab", 32, 1 << 60, True),
        (".debug_info", 32, 1 << 60, True),
        (".debug_info", 24, 64, True),
        (".shstrtab", 24, 1 << 40, False),
    ],
)
def test_damaged_header_costs_one_warning(program, hot, section, field, value, names_remain):
    sym.overwrite(program, sym.sections(program)[section].header + field, struct.pack("<Q", value))
    chains, warnings = sym.symbolize(program, hot)
    assert len(warnings) == 1
    assert str(program) in warnings[0]
    assert {chain[0].name == "hot" for chain in chains} == {names_remain}


@pytest.mark.parametrize("section", [".symtab", ".debug_info"])
def test_huge_section_is_refused(program, hot, section):
    sym.overwrite(program, sym.sections(program)[section].header + 32, struct.pack("<Q", 1 << 36))
    os.truncate(program, 1 << 37)
    chains, warnings = sym.symbolize(program, hot)
    program.unlink()
    assert len(warnings) == 1
    assert "size limits" in warnings[0]
    assert {chain[0].name for chain in chains} == {"hot"}


def test_random_damage_never_crashes(program, original, hot):
    chance = random.Random(2)
    tables = [s for name, s in sym.sections(original).items() if re.search("debug|tab|rela", name)]
    for _ in range(60):
        shutil.copy(original, program)
        for table in chance.choices(tables, k=6):
            start, size = chance.choice([(table.offset, table.size)] * 4 + [(table.header, 64)])
            sym.overwrite(program, start + chance.randrange(size), chance.randbytes(1))
        chains, warnings = sym.symbolize(program, range(0x1000, hot.stop, 3))
        assert all(chain[0].name for chain in chains)
        assert len(warnings) <= 1
        assert "the parser" not in "".join(warnings)


def test_file_cut_short_while_in_use(program, hot):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with rig.background(rig.workload("symbolize"), program, **pipes) as process:
        print(f"{hot.start:x}", file=process.stdin, flush=True)
        assert rig.read_line(process).startswith("hot\t")
        os.truncate(program, 100)
        stdout, stderr = process.communicate(f"{hot[8]:x} {hot.start:x}\n" * 2)
    assert process.returncode == 0
    assert stdout == f"[program+{hot.start:#x}]\t\t0\t0\n" * 2
    assert stderr.count("\n") == 1
