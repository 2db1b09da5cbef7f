plugin_parts += {'dotnet': {
  'sources': files(
    'formats/debug_info.c', 'formats/metadata.c', 'formats/pdb.c', 'formats/pe.c',
    'formats/ready_to_run.c', 'formats/signature.c', 'formats/span.c', 'formats/spelling.c',
    'formats/unwind_codes.c',
    'allocators.c',
    'assemblies.c', 'async.c', 'code.c', 'compilations.c', 'layout.c', 'lines.c', 'methods.c',
    'plugin.c', 'ranges.c', 'rewrites.c', 'runtime.c', 'sites.c', 'target.c', 'threads.c', 'walker.c',
  ),
  'dependencies': [jansson, libdeflate, xxhash],
}}
