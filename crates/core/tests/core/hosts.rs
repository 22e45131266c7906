use proptest::prelude::*;
use rdmatrix_core::hosts::{expand, fold, parse_file};

fn file(text: &str, group: Option<&str>) -> String {
    parse_file(text, group).map_or_else(|error| error.to_string(), |names| names.join(" "))
}

#[test]
fn expressions_expand_in_order() {
    for (expression, names) in [
        ("a, b\tc", "a b c"),
        ("n[08-10]", "n08 n09 n10"),
        ("n[9-10,3],n3,N9", "n9 n10 n3"),
        ("r[1-2]n[1-2]-ib", "r1n1-ib r1n2-ib r2n1-ib r2n2-ib"),
        ("ops@10.0.0.[1-2] fd00::1", "ops@10.0.0.1 ops@10.0.0.2 fd00::1"),
    ] {
        assert_eq!(expand(expression).unwrap().join(" "), names);
    }
}

#[test]
fn a_malformed_expression_says_what_is_wrong() {
    for (expression, cause) in [
        ("n[1-", "no closing"),
        ("n1]", "stray"),
        ("n[[1]]", "stray"),
        ("n[]", "not a number"),
        ("n[a-c]", "not a number"),
        ("n[+1]", "not a number"),
        ("n[3-1]", "backwards"),
        ("-oProxyCommand=x", "not a host name"),
        ("a;b", "not a host name"),
        ("$(id)", "not a host name"),
        ("n[1-999999999]", "limit"),
        ("n[0-18446744073709551615]", "limit"),
        ("a[1-300]b[1-300]", "limit"),
    ] {
        let error = expand(expression).unwrap_err().to_string();
        assert!(error.contains(cause), "{expression}: {error}");
    }
}

#[test]
fn folding_keeps_widths_apart() {
    assert_eq!(fold(["n10", "n9", "n08", "n09", "login", "n1-ib", "n11"]), "login,n1-ib,n[9,08-11]");
    assert_eq!(fold(["n1"]), "n1");
}

#[test]
fn files_are_read_as_people_keep_them() {
    for text in [
        "a\nb\n",
        "# two\r\n\r\na  # first\r\nb\r\n",
        "a slots=8 max_slots=16\nb slots = 2\nc\n^c\n",
        "a:4\nb:2:ifhn=b-ib\n",
        "a\na\nb\nb\nA\n",
        "a 8\nb 8\n",
        "a,b\n",
        "[x]\na ansible_host=10.0.0.1\nb:2222\n; c\n[x:vars]\nuser=c\n[y:children]\nx\n",
        "ClusterName=c\nNodeName=DEFAULT CPUs=4\nnodename=a \\\n  RealMemory=1\nNodeName=b\nPartitionName=p Nodes=ALL\n",
    ] {
        assert_eq!(file(text, None), "a b", "{text}");
    }
}

#[test]
fn groups_ranges_and_partitions_choose_hosts() {
    let inventory = "login\n[gpu]\ng[01:05:2]\n[db]\nd-[a:b]\n[work:children]\ngpu\nwork\n";
    assert_eq!(file(inventory, None), "login g01 g03 g05 d-a d-b");
    assert_eq!(file(inventory, Some("work")), "g01 g03 g05");
    assert_eq!(file(inventory, Some("gpus")), "there is no group named 'gpus' (did you mean `gpu`?)");
    assert_eq!(file("NodeName=n[1-4]\nPartitionName=new Nodes=n[3-4]\n", Some("new")), "n3 n4");
}

#[test]
fn a_bad_line_is_named() {
    assert!(file("a\n\nb[1-\n", None).starts_with("line 3: "));
    assert!(file("a\nslots=4\n", None).starts_with("line 2: "));
    assert!(file("a\n10.0.0.1 gpu01\n", None).starts_with("line 2: '10.0.0.1 gpu01' may be one host"));
    assert_eq!(file("10.0.0.1 10.0.0.2\n", None), "10.0.0.1 10.0.0.2");
    assert_eq!(file("# nothing\n", None), "the file names no host");
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn folding_loses_nothing(names in prop::collection::btree_set("[ab][0-9]{0,3}(x[01]?)?", 1..40)) {
        let mut back = expand(&fold(&names)).unwrap();
        back.sort();
        prop_assert_eq!(back, Vec::from_iter(names));
    }
}
